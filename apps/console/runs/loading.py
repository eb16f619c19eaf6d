"""A run, with as much of what its page and its gate read as one query can tell."""

from typing import Any

from django.db.models import Exists, OuterRef, Prefetch, QuerySet, prefetch_related_objects

from apps.accounts.models import Role, User
from apps.approvals.models import WorkerCheck
from apps.credentials.models import RunIdentity
from apps.discussions.threads import MAY_HAVE_DISCUSSION
from apps.plans.models import Finding, StoredCode
from apps.policies.models import Exemption, Freeze, RegoSet, RuleSetting
from apps.runs.models import CommandRun, Run
from apps.runs.selectors import run_get
from apps.stacks.models import Stack
from apps.stacks.permissions import Access

_JOINED = (
    *("sealed_plan", "comparison__previous", "pushed", "request_preview"),
    *("apply_order", "batch_member__batch"),
    *("stack__repository", "stack__cloud_identity", "stack__environment__approval_rule"),
)

_RUN, _STACK, _ENVIRONMENT = OuterRef("pk"), OuterRef("stack"), OuterRef("stack__environment")
_ASKED = Run.co_requesters.through.objects.filter(run=OuterRef(_RUN))
_OFTEN_EMPTY: dict[str, QuerySet[Any]] = {
    "findings": Finding.objects.filter(run=_RUN),
    "commands": CommandRun.objects.filter(run=_RUN),
    "worker_checks": WorkerCheck.objects.filter(run=_RUN),
    "identities": RunIdentity.objects.filter(run=_RUN),
    "co_requesters": User.objects.filter(pk__in=_ASKED.values("user")),
    "stack__upstreams": Stack.objects.filter(downstreams=_STACK),
    "stack__exemptions": Exemption.objects.filter(stack=_STACK),
    "stack__freezes": Freeze.objects.filter(stack=_STACK),
    "stack__environment__freezes": Freeze.objects.filter(environment=_ENVIRONMENT),
    "stack__environment__rule_settings": RuleSetting.objects.filter(environment=_ENVIRONMENT),
    "stack__environment__rego_sets": RegoSet.objects.filter(environments=_ENVIRONMENT),
}
_RUNS = Run.objects.select_related(*_JOINED).annotate(
    has_earlier_code=Exists(StoredCode.objects.filter(run=_RUN, earlier__isnull=False)),
    may_have_discussion=MAY_HAVE_DISCUSSION,
    **{f"has_{path}": Exists(rows) for path, rows in _OFTEN_EMPTY.items()},
)


def run_to_show(access: Access, run_id: int) -> Run:
    """Its empty relations cost no query and stay empty, so give it to no service."""
    visible = _RUNS.filter(access.holds(Role.VIEWER, on="stack"))
    # `run_get` words the refusal.
    run = visible.filter(pk=run_id).first() or run_get(access, run_id)
    for path, rows in _OFTEN_EMPTY.items():
        if not getattr(run, f"has_{path}", True):
            prefetch_related_objects([run], Prefetch(path, rows.model.objects.none()))
    prefetch_related_objects([run], "jobs")
    return run
