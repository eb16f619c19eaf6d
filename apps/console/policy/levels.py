"""Each environment's rule levels and options."""

from dataclasses import dataclass

import msgspec
from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render

from apps.accounts.models import Team
from apps.console.shared.editing import EditForm, editing
from apps.console.shared.forms import ListField, form_page, line, posted
from apps.console.shared.guards import portal_admins_only
from apps.console.shared.requests import ConsoleRequest
from apps.core.actor import Actor
from apps.policies import services
from apps.policies.models import RegoSet, RuleSetting
from apps.policies.policy import options_of
from apps.stacks.models import Environment
from iacportal.tf.policy.rules import RULES, Rule, RuleOptions


@dataclass(frozen=True)
class RuleRow:
    rule: Rule
    level: forms.BoundField
    extra_approver: forms.BoundField
    team: forms.BoundField


class PolicyForm(EditForm):
    deletion_threshold = forms.IntegerField(
        min_value=0, help_text="A plan that deletes more resources than this is a finding."
    )
    required_tags = ListField(
        separator=", ", widget=line("owner, cost-centre"), help_text="Empty leaves the rule off."
    )
    allowed_regions = ListField(
        separator=", ", widget=line("eu-west-1, westeurope"), help_text="Empty allows any."
    )
    allowed_instance_sizes = ListField(
        separator=", ", widget=line("t3.small, e2-medium"), help_text="Empty allows any."
    )
    require_deletion_protection = forms.BooleanField(
        label="Require deletion protection on data stores", required=False
    )

    def __init__(self, data: QueryDict | None, *, environment: Environment) -> None:
        options = msgspec.structs.asdict(options_of(environment))
        initial = {name: list(v) if isinstance(v, tuple) else v for name, v in options.items()}
        super().__init__(data, initial=initial)
        self.environment = environment
        self.teams = {team.pk: team for team in Team.objects.all()}
        settings = services.rule_settings_of(environment)
        self.rows = [self._add_row(rule, settings[rule.id]) for rule in RULES.values()]

    @transaction.atomic
    def save(self, actor: Actor) -> None:
        data = self.cleaned_data
        options = msgspec.convert({n: data[n] for n in RuleOptions.__struct_fields__}, RuleOptions)
        services.options_set(actor=actor, environment=self.environment, options=options)
        for row in self.rows:
            # The page hides both demands at any other level.
            reviewed = data[row.level.name] == "review"
            services.rule_set(
                actor=actor,
                environment=self.environment,
                rule=row.rule.id,
                level=data[row.level.name],
                extra_approver=reviewed and data[row.extra_approver.name],
                team=self.teams.get(data[row.team.name]) if reviewed else None,
            )

    def _add_row(self, rule: Rule, setting: RuleSetting) -> RuleRow:
        levels = [(level.value, level.label) for level in services.levels_allowed(rule)]
        teams = [("", "Any team"), *((pk, team.name) for pk, team in self.teams.items())]
        fields = {
            "level": forms.ChoiceField(choices=levels, initial=setting.level),
            "extra": forms.BooleanField(required=False, initial=setting.extra_approver),
            "team": forms.TypedChoiceField(
                choices=teams, coerce=int, required=False, initial=setting.team_id
            ),
        }
        labels = ("Level", "+1 approver", "One approver from")
        for label, (name, field) in zip(labels, fields.items(), strict=True):
            field.label = field.widget.attrs["aria-label"] = f"{label} for: {rule.title}"
            self.fields[f"{rule.id}-{name}"] = field
        return RuleRow(rule, *(self[f"{rule.id}-{name}"] for name in fields))


@portal_admins_only
def index(request: ConsoleRequest) -> HttpResponse:
    context = {
        "environments": Environment.objects.prefetch_related("rule_settings", "rego_sets"),
        "rego_sets": RegoSet.objects.prefetch_related("environments"),
    }
    return render(request, "policy/policies.html", context)


@portal_admins_only
@editing(Environment, "environment_id")
def edit(request: ConsoleRequest, environment_id: int) -> HttpResponse:
    environment = get_object_or_404(Environment, pk=environment_id)
    form = PolicyForm(posted(request), environment=environment)
    if form.is_valid():
        with form.showing_refusals():
            form.save(request.access.actor)
            messages.success(request, f"Saved the rules of {environment}.")
            return redirect("admin-policies")
    return form_page(request, "policy/levels.html", form, environment=environment)
