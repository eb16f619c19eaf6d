"""The text of a pull request's comment. All that users or plans wrote appears only as code."""

import re
from collections.abc import Iterator
from html import escape

import msgspec
from django.conf import settings

from apps.core import keys
from apps.githosts.commands import COMMAND
from apps.githosts.models import Connection
from apps.githosts.reports.results import PreviewResults, StackResult
from apps.plans.models import Change, Finding
from apps.runs.lifecycle import Status
from apps.runs.models import Run
from iacportal.tf.review import plan_review
from iacportal.tf.review.changes import DESTRUCTIVE
from iacportal.tf.review.markdown import code_block, code_span, review_sections

FORMAT_VERSION = 1
# Well within GitHub's 65,536 and GitLab's million.
MAX_CHARACTERS = 40_000

_MAX_LOSSES = 10
_MAX_ROWS = 50
_MAX_DETAILED = 6
_MAX_ERROR_LINES = 12
_MAX_PER_STACK = 12_000
_ROOM_FOR_NOTES = 500
_HOW_TO_PLAN_AGAIN = (
    f"To plan again, an operator with a linked account comments `{COMMAND}`, or `{COMMAND} STACK`."
)
_LEVELS = {"block": "blocking", "review": "to review", "notice": "to note"}
_UNCOUNTED = {
    "blocked": "no resource changes",
    "changes": "see the plan",
    "waiting": "waits for an operator",
    "planning": "planning",
    "unchanged": "no changes",
}
# Some versions of GitLab look for quick actions and quotes with a pattern of their own, which
# a line of backticks inside a code block misleads. Both count only at the very start of a line.
_GITLAB_SYNTAX = re.compile(r"^(?=/|>>>)", re.MULTILINE)


def marker_of(connection: Connection) -> str:
    """The comment's hidden first line. Two portals that share an account have different ones."""
    owner = keys.sha256(f"{settings.PORTAL_URL} {connection.repository_id}")[:16]
    return f"<!-- iacportal:{owner} "


def comment_text(previews: PreviewResults) -> str:
    request = previews.pull_request
    parts = [
        f"{marker_of(request.connection)}format {FORMAT_VERSION} -->",
        f"## Preview of {code_span(request.head_commit[:8])}",
        f"**{previews.status.description}**",
        *_losses(previews.stacks),
        *_table(previews.stacks),
    ]
    parts += _details(previews.stacks, MAX_CHARACTERS - sum(len(part) + 2 for part in parts))
    parts.append(f"[Open in iacportal]({previews.url}). A preview can never be applied.")
    # Comments reach the portal only by webhook.
    if previews.stacks and request.connection.last_delivery_at:
        parts.append(_HOW_TO_PLAN_AGAIN)
    return _GITLAB_SYNTAX.sub(" ", "\n\n".join(parts))


def _losses(stacks: list[StackResult]) -> Iterator[str]:
    lines: list[str] = []
    for stack in stacks:
        if stack.losses and len(lines) < _MAX_LOSSES:
            lost = Change.objects.filter(
                run=stack.run, section=Change.Section.RESOURCE, action__in=DESTRUCTIVE
            )
            first = lost.values_list("action", "address")[: _MAX_LOSSES - len(lines)]
            lines += [f"- {stack.slug}: {action} {address}" for action, address in first]
    if (more := sum(stack.losses for stack in stacks) - len(lines)) > 0:
        lines.append(f"- and {more:,} more")
    if lines:
        yield code_block(lines, "diff")


def _table(stacks: list[StackResult]) -> Iterator[str]:
    if stacks:
        heading = ["| Stack | Plan | Findings |", "| --- | --- | --- |"]
        yield "\n".join([*heading, *map(_row, stacks[:_MAX_ROWS])])
    if len(stacks) > _MAX_ROWS:
        yield f"_{len(stacks) - _MAX_ROWS:,} more stacks are in the portal._"


def _row(stack: StackResult) -> str:
    if stack.run and stack.outcome == "failed":
        plan = f"**{Status(stack.run.status).label.lower()}**"
    else:
        losses_first = sorted(stack.counts, key=lambda action: (action not in DESTRUCTIVE, action))
        counts = [f"{stack.counts[action]:,} to {action}" for action in losses_first]
        plan = ", ".join(counts) or _UNCOUNTED[stack.outcome]
    found = [f"{n:,} {words}" for level, words in _LEVELS.items() if (n := stack.findings[level])]
    return f"| [{code_span(stack.slug)}]({stack.url}) | {plan} | {', '.join(found)} |"


def _details(stacks: list[StackResult], room: int) -> Iterator[str]:
    telling = [(stack, stack.run) for stack in stacks if stack.run and _has_details(stack)]
    shown = telling[:_MAX_DETAILED]
    for stack, run in shown:
        share = min(_MAX_PER_STACK, (room - _ROOM_FOR_NOTES) // len(shown))
        yield f"<details><summary><code>{escape(stack.slug)}</code></summary>"
        if stack.outcome == "failed":
            yield code_block(run.error.splitlines()[:_MAX_ERROR_LINES], "text")
        else:
            yield from review_sections(
                _stored_review(run), room=share - _ROOM_FOR_NOTES, findings_room=share // 3
            )
        yield f"[Full review]({stack.url})"
        yield "</details>"
    if more := len(telling) - len(shown):
        yield f"_The details of {more:,} more stacks are in the portal._"


def _has_details(stack: StackResult) -> bool:
    if stack.outcome == "failed":
        return bool(stack.run and stack.run.error)
    return stack.outcome == "changes" or bool(stack.findings)


def _stored_review(run: Run) -> plan_review.Review:
    """It was masked and scrubbed before it was stored."""

    def section(name: Change.Section) -> list[plan_review.Change]:
        stored = run.changes.filter(section=name).values_list("diff_json", flat=True)
        return [msgspec.json.decode(each, type=plan_review.Change) for each in stored]

    found = Finding.objects.filter(run=run).values("rule", "level", "address", "message", "snippet")
    return plan_review.Review(
        summary=msgspec.convert(run.summary, plan_review.Summary),
        changes=section(Change.Section.RESOURCE),
        drift=section(Change.Section.DRIFT),
        outputs=section(Change.Section.OUTPUT),
        findings=msgspec.convert(list(found), list[plan_review.Finding]),
    )
