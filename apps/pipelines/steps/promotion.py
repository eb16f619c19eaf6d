"""Whether the stack that goes first has applied and verified the code that it shares."""

from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from apps.pipelines.portal import Planned
from apps.pipelines.spec import FirstStack, PlanTask, StackSpec
from apps.pipelines.steps.context import JobContext
from apps.pipelines.steps.seal import Watched
from apps.pipelines.steps.shared_code import SharedCode
from apps.promotions.record import Comparison, Record
from iacportal import git
from iacportal.git.errors import listed
from iacportal.tf.policy.findings import Finding
from iacportal.tf.policy.rules import RULES
from iacportal.tf.review.ordering import worst_first

# Those who see this plan may have no role on that stack, so it is not named.
_FIRST = "the stack that this one is promoted from"
_OR_ACCEPT = "Or accept that this stack goes first."
_APPLY = f"Apply the change there, then plan again. {_OR_ACCEPT}"
_MEND = (
    "Put that right there, with a verified apply, or with a plan that has no changes and probes "
    "that pass. Then plan again. Or accept the change unverified."
)
_RESTORE = (
    "That stack is archived: have it restored, or have another chosen in this stack's settings. "
    f"{_OR_ACCEPT}"
)


def judged(
    job: JobContext, task: PlanTask, watched: Callable[[], Watched], planned: Planned
) -> Planned:
    """Only for a plan that can be applied, and that applies its code."""
    if not task.seals or job.run.mode != "normal":
        return planned
    if planned.manifest is None:
        with suppress(git.GitError):
            return replace(planned, promotion=Record(watched=watched().ids))
        return planned
    if task.first is None:
        return planned
    comparison, message = compare(job.remote, job.stack, watched(), task.first)
    rule = RULES["not-promoted" if comparison.status == "ahead" else "nothing-shared"]
    found: list[Finding] = []
    if message:
        found = job.portal.apply_policy([rule.finding("", job.scrubber.text(message))])
    review = replace(planned.review, findings=worst_first([*planned.review.findings, *found]))
    comparison = replace(comparison, level=found[0].level if found else "")
    return replace(planned, review=review, promotion=Record(comparison))


def compare(
    remote: git.Remote, stack: StackSpec, watched: Watched, first: FirstStack
) -> tuple[Comparison, str]:
    """With the message of the finding, if there is to be one."""
    shared = SharedCode(remote, stack, watched, first) if first.shares_repository else None
    if shared is None or not shared.files:
        why = "reads none of its files" if shared else "has another repository"
        message = f"Nothing was compared, since {_FIRST} {why}."
        return Comparison(first=first.id, status="nothing_shared"), message
    ahead = Comparison(first=first.id, status="ahead", awaited=shared.awaited)
    every_file, differences = sorted(shared.files), []
    for attempt in first.history.attempts:
        try:
            differences.append(shared.differing_from(attempt))
        except git.RefMissing:
            break  # Its history has been rewritten.
        if differences[-1]:
            continue
        if attempt.is_verified:
            return Comparison(first=first.id, status="promoted", verified_in=attempt.run), ""
        news = f"had tried this version of {listed(every_file)}, but its apply was not verified"
        return ahead, _message(first, news, _MEND)
    untried = differences[0] if differences else every_file
    news = f"had not applied this version of {listed(untried)}"
    if first.history.was_destroyed and not first.history.attempts:
        news = f"had been destroyed, and {news} since"
    return ahead, _message(first, news, _APPLY)


def _message(first: FirstStack, news: str, advice: str) -> str:
    return f"When this was planned, {_FIRST} {news}. {_RESTORE if first.is_archived else advice}"
