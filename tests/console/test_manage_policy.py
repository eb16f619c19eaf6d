import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse
from django.utils import timezone

from apps.accounts.services import team_save
from apps.audit.models import Event
from apps.policies.models import RegoSet
from apps.policies.policy import policy_of


@pytest.fixture
def admin(client, cast):
    client.force_login(cast.admin)
    return client


def as_shown(page):
    values = {field.name: field.value() for field in page.context["form"]}
    return {name: value for name, value in values.items() if value not in (None, False)}


def test_rule_levels_and_options_are_saved_and_shown_on_the_stack(admin, cast, stack):
    team = team_save(actor=cast.admin.actor, name="<b>Security</b>", members=[])
    url = reverse("admin-policy", args=[cast.prod.pk])
    unchanged, last_event = as_shown(admin.get(url)), Event.objects.last()
    assert admin.post(url, unchanged).status_code == 302
    assert Event.objects.last() == last_event

    changes = {
        "open-ingress-team": team.pk,
        "open-ingress-extra": "on",
        "iam-widened-level": "block",
        "iam-widened-extra": "on",
        "required_tags": "owner,  cost-centre",
    }
    assert admin.post(url, {**unchanged, **changes, "taint-level": "off"}).status_code == 422
    assert not policy_of(stack).settings
    admin.post(url, {**unchanged, **changes})
    policy = policy_of(stack)
    assert {rule: (s.level, s.extra_approver, s.team) for rule, s in policy.settings.items()} == {
        "open-ingress": ("review", True, team),
        "iam-widened": ("block", False, None),
    }
    assert policy.options.required_tags == ("owner", "cost-centre")
    assert "&lt;b&gt;Security" in admin.get(reverse("stack-policy", args=[stack.slug])).text


def test_a_rego_set_takes_pasted_and_uploaded_files(admin, cast):
    fields = {"name": "own", "deny_level": "review", "environments": [cast.prod.pk]}
    new = reverse("admin-rego-set-new")
    assert "at least one .rego" in admin.post(new, fields).text
    wrong = admin.post(new, {**fields, "uploads": SimpleUploadedFile("a.rego", b"\xff\xfe")})
    assert "not UTF-8" in wrong.text

    upload = SimpleUploadedFile("lib.rego", b"\xef\xbb\xbfpackage lib\n")
    admin.post(new, {**fields, "file:policy.rego": "package main\r\n", "uploads": upload})
    saved = RegoSet.objects.get()
    assert saved.files == {"policy.rego": "package main\n", "lib.rego": "package lib\n"}

    url = reverse("admin-rego-set", args=[saved.pk])
    admin.post(url, {**fields, "file:policy.rego": "package main\n", "file:lib.rego": " "})
    assert list(RegoSet.objects.get().files) == ["policy.rego"]
    admin.post(reverse("admin-rego-set-delete", args=[saved.pk]))
    assert not RegoSet.objects.exists()


def test_an_exemption_is_granted_and_ended(admin, stack):
    url = reverse("stack-policy", args=[stack.slug])
    fields = {"rule": "open-ingress", "address_pattern": "*", "expires_at": timezone.localdate()}
    assert admin.post(url, fields).status_code == 422
    page = admin.post(url, {**fields, "reason": "<i>Bastion</i>"}, follow=True)
    assert "&lt;i&gt;Bastion" in page.text

    (exemption,) = policy_of(stack).exemptions
    admin.post(reverse("stack-exemption-end", args=[stack.slug, exemption.pk]))
    assert policy_of(stack).exemptions == []
