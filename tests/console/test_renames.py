"""What was recorded under a name is still found after the name has changed."""

import io
from importlib import import_module
from zipfile import ZipFile

import pytest
from django.apps import apps
from django.urls import reverse

from apps.accounts.services import sign_in_failure_record, sign_out_record, user_update
from apps.audit.models import Event
from apps.core.actor import SERVER_SHELL as SHELL
from apps.policies.models import Exemption, RegoSet
from apps.policies.policy import policy_of
from apps.policies.services import rego_set_delete, rego_set_save
from apps.receipts.services import receipt_fetch
from apps.stacks.services.environments import environment_save
from iacportal.tf.policy.findings import Finding
from tests.support.api_calls import calling_as
from tests.support.cast import make_user
from tests.support.policy import exempt
from tests.support.receipts import applied
from tests.support.runs import as_user, waiting, words


def test_receipts_follow_their_environment_and_stay_as_signed(cast, stack):
    receipt = receipt_fetch(run=applied(cast, stack))
    environment_save(actor=SHELL, environment=cast.prod, slug="live")
    api, browser = calling_as(cast.viewer), as_user(cast.viewer)

    def found(name):
        return api.ok("GET", f"/receipts?environment={name}")["total"]

    assert (found("live"), found("prod"), found("dev")) == (1, 1, 0)
    assert browser.get(reverse("receipts"), {"environment": "live"}).text.count(
        f"/runs/{receipt.run_id}/"
    )
    download = api.call("GET", "/receipts/archive?environment=live")
    archive = ZipFile(io.BytesIO(b"".join(download.streaming_content)))
    assert archive.read(f"receipts/{receipt.file_name}").decode() == receipt.document
    environment_save(actor=SHELL, environment=cast.dev, slug="prod")
    assert (found("live"), found("prod")) == (1, 0)


def save_set(stack, name, row=None):
    files, environments = {"a.rego": "package main"}, [stack.environment]
    return rego_set_save(
        actor=SHELL, name=name, files=files, environments=environments, rego_set=row
    )


def level_of(stack, name):
    finding = Finding(rule=f"rego:{name}", level="block", address="a.b", message="No.")
    return policy_of(stack).adjust([finding])[0].level


def test_an_exemption_follows_its_rego_set_and_not_its_name(stack):
    row = save_set(stack, "tags")
    exempt(stack, "rego:tags")
    save_set(stack, "labels", row)
    save_set(stack, "tags")
    assert (level_of(stack, "labels"), level_of(stack, "tags")) == ("notice", "block")


def test_an_exemption_ends_with_its_rego_set(stack):
    row = save_set(stack, "tags")
    exempt(stack, "rego:tags")
    rego_set_delete(actor=SHELL, rego_set=row)
    assert not Exemption.objects.get().is_active
    assert Event.objects.filter(action="exemption.ended", stack="web").count() == 1


@pytest.mark.parametrize("by_renaming", [False, True])
def test_an_orphaned_exemption_is_not_in_force_and_passes_to_no_set(cast, stack, by_renaming):
    save_set(stack, "tags")
    exempt(stack, "rego:tags")
    RegoSet.objects.all().delete()
    page = words(as_user(cast.viewer).get(reverse("stack-policy", args=["web"])))
    assert ("No such rule in prod" in page, "Until" in page) == (True, False)
    save_set(stack, "tags", save_set(stack, "other") if by_renaming else None)
    assert level_of(stack, "tags") == "block"


def test_the_upgrade_mends_exemptions_that_earlier_renames_left_behind(stack):
    row = save_set(stack, "tags")
    old = exempt(stack, "rego:tags")
    save_set(stack, "marks", save_set(stack, "labels", row))
    save_set(stack, "tags")
    newer = exempt(stack, "rego:tags")
    Exemption.objects.filter(pk=old.pk).update(rule="rego:tags")
    before = policy_of(stack).described()
    import_module("apps.policies.migrations.0003_exemptions_follow_renames").follow_renames(
        apps, None
    )
    rules = dict(Exemption.objects.values_list("pk", "rule"))
    assert rules == {old.pk: "rego:marks", newer.pk: "rego:tags"}
    assert policy_of(stack).described() == before


def rename(user, name):
    return user_update(
        actor=SHELL, user=user, username=name, full_name="", email="", is_active=True
    )


def act(user):
    """The sequence numbers of a failed sign-in and of something that they did."""
    sign_in_failure_record(username=user.username)
    sign_out_record(user=user)
    last = Event.objects.last().sequence
    return {last - 1, last}


def test_the_audit_filter_finds_a_person_under_any_of_their_names_in_any_case(cast):
    api = calling_as(cast.viewer)

    def found(name):
        return {each["sequence"] for each in api.ok("GET", f"/audit?person={name}")["events"]}

    ann = make_user("Ann")
    first = act(ann)
    ann = rename(ann, "ann.lee")
    second = act(ann)
    ann = rename(ann, "A.Lee")
    hers = first | second | act(ann)
    for name in ("Ann", "ann", "ANN.LEE", "a.lee"):
        assert found(name) == hers, name
    newcomers = act(make_user("Ann"))
    assert found("a.lee") == hers
    assert found("ann") == first | newcomers
    assert found("Server Shell") == found("server shell") != set()


def test_the_list_of_runs_finds_a_renamed_requester(cast, stack):
    run = waiting(cast, stack)
    rename(cast.requester, "Rita")
    for name in ("rita", "Requester"):
        assert calling_as(cast.viewer).listed(f"/runs?requester={name}", "id") == [run.pk]
