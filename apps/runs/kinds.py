"""The kinds of run, and one record of how each behaves. Code asks the record, not the name."""

from dataclasses import dataclass

from django.db.models import TextChoices


class Kind(TextChoices):
    PLAN = "plan"
    PREVIEW = "preview"
    REPAIR = "repair"
    DOCTOR = "doctor"
    DRIFT = "drift"
    STATE = "state"
    DRILL = "drill"
    PROBES = "probes"


@dataclass(frozen=True, kw_only=True)
class Traits:
    noun: str
    icon: str
    # Templates: what it found or will do, and what to do once it has ended.
    report: str
    ended: str = "runs/next/ended.html"
    # It waits for approvals, and then has an apply job.
    is_approved: bool = False
    # Its first job seals the workdir that its apply uses.
    has_bundle: bool = False
    # Its summary and its diff are what its apply does.
    applies_plan: bool = False
    # Its first job tries a state operation on a copy. Its summary is the plan that would follow.
    is_rehearsed: bool = False
    # It plans the tracked branch against the stack's real state.
    plans_branch: bool = False
    # It may run code that nobody has merged, so it decides nothing about the stack.
    is_untrusted: bool = False
    # It only reports on the stack, and lists of runs leave it out unless asked.
    is_check: bool = False
    # It stops and queues again for any job but a check, even if a person asked for it.
    gives_way: bool = False
    # Words for the kinds that are approved.
    target: str = "This applies to"
    act: str = "the apply"
    done: str = "applied"


TRAITS: dict[str, Traits] = {
    Kind.PLAN: Traits(
        noun="plan",
        icon="rocket",
        report="verification/run.html",
        is_approved=True,
        has_bundle=True,
        applies_plan=True,
        plans_branch=True,
    ),
    Kind.PREVIEW: Traits(
        noun="preview", icon="eye", report="state/generated.html", is_untrusted=True
    ),
    Kind.REPAIR: Traits(
        noun="repair",
        icon="wrench",
        report="operations/repair.html",
        is_approved=True,
        target="This repairs",
    ),
    Kind.DOCTOR: Traits(
        noun="health check",
        icon="stethoscope",
        report="doctor/run.html",
        ended="doctor/ended.html",
        is_check=True,
    ),
    Kind.DRIFT: Traits(
        noun="drift check",
        icon="activity",
        report="drift/run.html",
        plans_branch=True,
        is_check=True,
        gives_way=True,
    ),
    Kind.STATE: Traits(
        noun="state operation",
        icon="database",
        report="operations/run.html",
        is_approved=True,
        has_bundle=True,
        is_rehearsed=True,
        target="This acts on the state of",
        act="the operation",
        done="carried out",
    ),
    Kind.DRILL: Traits(
        noun="recovery drill", icon="life-buoy", report="state/drill_run.html", is_check=True
    ),
    Kind.PROBES: Traits(
        noun="probe check",
        icon="radar",
        report="verification/check.html",
        ended="verification/check_ended.html",
        is_check=True,
    ),
}


def kind_choices() -> list[tuple[str, str]]:
    """A function, so that a new kind needs no migration."""
    return Kind.choices
