from datetime import timedelta

from django.utils import timezone

from apps.drift.services import incident_ignore
from tests.console.roles import ADMINS, OPERATORS, SIGNED_IN, VIEWERS, rows
from tests.support.incidents import changed, checked

BODY = {"triage": "keep", "note": "Fine", "owner": ""}
HIDDEN_WITH_STACK = {"incident_id", "ignore_rule_id"}

PAGES = {
    **rows("drift", GET=SIGNED_IN),
    **rows("stack-drift", GET=VIEWERS),
    **rows("incident", GET=VIEWERS, POST=OPERATORS),
    **rows("incident-assign incident-refresh ignore-rule-end stack-drift-check", POST=OPERATORS),
    **rows("stack-drift-settings", GET=VIEWERS, POST=ADMINS),
    **rows("environment-drift-settings", GET=ADMINS, POST=ADMINS),
}

CALLS = {
    "GET /incidents": SIGNED_IN,
    "GET /incidents/{incident_id}": VIEWERS,
    "POST /incidents/{incident_id}/triage": OPERATORS,
    "PUT /incidents/{incident_id}/owner": OPERATORS,
    "POST /incidents/{incident_id}/refresh": OPERATORS,
    "GET /stacks/{slug}/ignore-rules": VIEWERS,
    "DELETE /ignore-rules/{ignore_rule_id}": OPERATORS,
    "GET /stacks/{slug}/drift-schedule": VIEWERS,
    "PUT /stacks/{slug}/drift-schedule": ADMINS,
    "DELETE /stacks/{slug}/drift-schedule": ADMINS,
    "GET /environments/{environment_slug}/drift-schedule": VIEWERS,
    "PUT /environments/{environment_slug}/drift-schedule": ADMINS,
}


def arguments(cast, stack, run):
    checked(cast, stack, changed("aws_sqs_queue.jobs", {"a": 1, "b": 1}, {"a": 2, "b": 2}))
    incident, tomorrow = stack.incidents.get(), timezone.now() + timedelta(days=1)
    rule = incident_ignore(
        actor=cast.admin.actor, incident=incident, note="Tuned", path="a", expires_at=tomorrow
    )
    return {"incident_id": incident.pk, "ignore_rule_id": rule.pk, "environment_slug": "prod"}
