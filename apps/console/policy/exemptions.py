"""The policy that holds for one stack, and its exemptions."""

from datetime import datetime, time, timedelta

from django import forms
from django.contrib import messages
from django.http import HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect
from django.utils import timezone
from django.views.decorators.http import require_POST

from apps.accounts.models import Role
from apps.console.shared.forms import Form, line, posted, settings_page
from apps.console.shared.guards import stack_to_change, stack_to_show
from apps.console.shared.requests import ConsoleRequest
from apps.policies.policy import policy_of
from apps.policies.services import default_level, exemptible_rules, exemption_end, exemption_grant
from iacportal.tf.policy.rules import RULES

_SHOWN_EXEMPTIONS = 100


class ExemptionForm(Form):
    rule = forms.ChoiceField()
    address_pattern = forms.CharField(
        label="Addresses",
        widget=line("module.cache.*"),
        help_text="* stands for anything. Alone, it also covers findings on the whole plan.",
    )
    expires_at = forms.DateField(
        label="Until the end of", widget=forms.DateInput({"type": "date"}, format="%Y-%m-%d")
    )
    reason = forms.CharField(max_length=500, help_text="Approvers see it beside the finding.")

    def __init__(self, data: QueryDict | None, *, rules: dict[str, str]) -> None:
        super().__init__(data, initial={"expires_at": timezone.localdate() + timedelta(days=7)})
        self.fields["rule"] = forms.ChoiceField(choices=[("", "Choose a rule"), *rules.items()])

    def clean_expires_at(self) -> datetime:
        return timezone.make_aware(datetime.combine(self.cleaned_data["expires_at"], time.max))


def index(request: ConsoleRequest, slug: str) -> HttpResponse:
    stack = stack_to_show(request, slug)
    titles = exemptible_rules(stack)
    form = ExemptionForm(posted(request), rules=titles)
    if form.is_valid():
        with form.showing_refusals():
            exemption_grant(actor=request.access.actor, stack=stack, **form.cleaned_data)
            messages.success(request, "Granted. It counts from the stack's next plan.")
            return redirect("stack-policy", slug)
    policy = policy_of(stack)
    exemptions = stack.exemptions.order_by("-expires_at")[:_SHOWN_EXEMPTIONS]
    return settings_page(
        request,
        "policy/stack.html",
        form,
        stack,
        policy=policy,
        changed_rules=[
            (rule, default_level(rule), policy.settings[rule.id])
            for rule in RULES.values()
            if rule.id in policy.settings
        ],
        exemptions=[(each, titles.get(each.rule)) for each in exemptions],
        can_exempt=request.access.can(Role.ADMIN, stack.environment),
    )


@require_POST
def end(request: ConsoleRequest, slug: str, exemption_id: int) -> HttpResponse:
    exemption = get_object_or_404(stack_to_change(request, slug).exemptions, pk=exemption_id)
    exemption_end(actor=request.access.actor, exemption=exemption)
    messages.success(request, "The exemption has ended.")
    return redirect("stack-policy", slug)
