from datetime import timedelta

from django.utils import timezone

from apps.core.actor import SERVER_SHELL
from apps.policies.services import exemption_grant


def exempt(stack, rule, pattern="*", *, days=1, actor=SERVER_SHELL):
    return exemption_grant(
        actor=actor,
        stack=stack,
        rule=rule,
        address_pattern=pattern,
        reason="Planned migration",
        expires_at=timezone.now() + timedelta(days=days),
    )
