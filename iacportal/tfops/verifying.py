"""`tfops verify`: whether the portal signed a receipt, and what it says."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from click import style

from iacportal import signed
from iacportal.receipt import FORMAT_VERSION, KIND, Content, StateRevision
from iacportal.tf.review.wording import visible
from iacportal.tfops.outcome import Exit, Failure, Reply

_DOWNLOAD_AGAIN = "Download the receipt again, and do not edit it."


def run_verify(path: Path, key_or_file: str) -> Reply:
    try:
        key = signed.load_public_key(key_or_file)
        fields = signed.verify(signed.read_file(path), kind=KIND, key=key)
    except signed.NotAuthentic as error:
        raise _failure(error, _DOWNLOAD_AGAIN, Exit.REFUSED) from None
    except signed.SignedError as error:
        raise _failure(error, "Name a receipt's file, and the key with --key.") from None
    content = _content(fields)
    if not content.manifest_matches_digest:
        raise Failure(
            "The receipt is signed, but its manifest is not the one whose digest was approved.",
            "Tell the portal's administrator: its database may have been altered.",
            Exit.REFUSED,
        )
    key_id = signed.key_id(key)
    return Reply({"key_id": key_id, "receipt": fields}, lambda: _text(content, key_id))


def _failure(error: Exception, hint: str, code: Exit = Exit.ERROR) -> Failure:
    names_its_fix = ". " in str(error)
    return Failure.of(error, code) if names_its_fix else Failure(str(error), hint, code)


def _content(fields: dict[str, object]) -> Content:
    if fields.get("format") != FORMAT_VERSION:
        raise Failure("The receipt has a format that this tfops cannot read.", "Upgrade iacportal.")
    try:
        return msgspec.convert(fields, Content)
    except msgspec.ValidationError as error:
        raise Failure(f"The document is not a whole receipt ({error}).", _DOWNLOAD_AGAIN) from None


def _text(content: Content, key_id: str) -> str:
    verdict = f"This receipt is authentic: key {key_id} signed it."
    facts = (f"{label:<14}{visible(value)}" for label, value in _facts(content) if value)
    return "\n".join([style(verdict, fg="green", bold=True), "", *facts])


def _facts(content: Content) -> Iterator[tuple[str, str]]:
    yield "Run", f"{content.run} of {content.stack} ({content.environment}), at {content.portal}"
    yield "Kind", f"{content.kind}, {content.operation}"
    yield "Operation", content.explanation
    if content.emergency:
        yield "Emergency", "Yes, so one approver may have been enough"
    exit_code = "unknown" if content.exit_code is None else content.exit_code
    yield "Result", f"{content.result}, exit code {exit_code}"
    yield "Verification", content.verification or ""
    if earlier := content.supersedes:
        yield "Supersedes", f"receipt {earlier.number}, which said {earlier.result}"
    yield "Time", f"{_time(content.started_at)} to {_time(content.ended_at)}"
    yield "Commit", content.commit
    yield "Digest", f"{content.digest} (matches the manifest)"
    counts = [f"{count:,} to {act}" for act, count in (content.summary or {}).items() if count]
    yield "Planned" if content.kind == "plan" else "Next plan", ", ".join(counts)
    yield "State before", _state(content.state_before)
    yield "State after", _state(content.state_after)
    requester = content.requester
    yield "Requested by", _said(requester.name, requester.requested_at, requester.reason)
    for approval in content.approvers:
        yield "Approved by", _said(approval.name, approval.approved_at, approval.reason)
    yield "Started by", content.started_by.description if content.started_by else ""
    for rule in content.rules:
        by = f", acknowledged by {', '.join(rule.acknowledged_by)}" if rule.acknowledged_by else ""
        yield "Finding", f"{rule.rule} ({rule.level}, {rule.count:,} found){by}"
    yield "Issued", f"{_time(content.issued_at)}, after audit event {content.audit.sequence}"


def _said(name: str, time: datetime, reason: str) -> str:
    return f"{name}, {_time(time)}" + (f": {reason}" if reason else "")


def _state(mark: StateRevision | None) -> str:
    if mark is None:
        return "unknown"
    return f"serial {mark.serial} of lineage {mark.lineage}" if mark.lineage else "empty"


def _time(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
