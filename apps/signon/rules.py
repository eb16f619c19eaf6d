"""An environment's demand that approvers have signed in recently, or with a second factor."""

from datetime import timedelta

from django.db import transaction
from django.forms.models import model_to_dict
from django.utils import timezone

from apps.accounts.permissions import require_portal_admin
from apps.audit.services import changes_between, event_record
from apps.core.actor import Actor
from apps.core.errors import Forbidden, validate
from apps.signon.models import ApprovalRule
from apps.stacks.models import Environment

_TERMS = ("sign_in_minutes", "needs_second_factor")


def rule_of(environment: Environment) -> ApprovalRule:
    """It is kept on that object, so a service passes the environment that its lock loaded."""
    return getattr(environment, "approval_rule", None) or ApprovalRule()


def terms_of(rule: ApprovalRule) -> dict[str, object]:
    return model_to_dict(rule, _TERMS)


@transaction.atomic
def rule_save(
    *,
    actor: Actor,
    environment: Environment,
    sign_in_minutes: int | None,
    needs_second_factor: bool,
) -> ApprovalRule:
    require_portal_admin(actor)
    environment = Environment.objects.select_for_update().get(pk=environment.pk)
    rule = rule_of(environment)
    before = terms_of(rule)
    rule.environment = environment
    rule.sign_in_minutes, rule.needs_second_factor = sign_in_minutes, needs_second_factor
    validate(rule)
    if changes := changes_between(before, terms_of(rule)):
        if sign_in_minutes or needs_second_factor:
            rule.save()
        else:
            rule.delete()
        event_record(
            actor=actor, action="environment.changed", subject=environment.slug, details=changes
        )
    return rule


def require_proof(actor: Actor, environment: Environment) -> None:
    rule = rule_of(environment)
    if not _is_met(rule, actor):
        raise Forbidden(
            f"Approvers in {environment.slug} need {rule}. Confirm who you are in the browser: "
            "an API token does not count.",
            code="confirmation_needed",
        )


def _is_met(rule: ApprovalRule, actor: Actor) -> bool:
    proved_at = actor.second_factor_at if rule.needs_second_factor else actor.signed_in_at
    if rule.sign_in_minutes is None:
        return proved_at is not None or not rule.needs_second_factor
    oldest = timezone.now() - timedelta(minutes=rule.sign_in_minutes)
    return proved_at is not None and proved_at >= oldest
