"""`tfops review`: a plan in JSON form, reviewed as the portal would."""

import os
from pathlib import Path

import click

from iacportal.tf import jsontext
from iacportal.tf.documents import MAX_BYTES, as_utf8
from iacportal.tf.errors import TfError
from iacportal.tf.findings import Finding
from iacportal.tf.plan import parse_plan
from iacportal.tf.review import Review, review_plan
from iacportal.tfops.outcome import Exit, Failure


def run_review(source: str, *, policy: Path | None, as_json: bool, as_markdown: bool) -> Exit:
    data = _read(source)
    try:
        plan = parse_plan(data)
    except TfError as error:
        cause, _, fix = str(error).rpartition(". ")
        raise Failure(f"{cause}.", fix) from None
    findings: list[Finding] = []
    if policy:
        from iacportal.tfops.policy import policy_findings

        findings = policy_findings(as_utf8(data), policy)
    review = review_plan(plan, extra_findings=findings)
    if as_json:
        click.echo(jsontext.encode(_reply(review)))
    elif as_markdown:
        from iacportal.tf.markdown import review_markdown

        click.echo(review_markdown(review).encode(), nl=False)
    else:
        from iacportal.tfops.terminal import review_text

        click.echo(review_text(review), color=False if os.environ.get("NO_COLOR") else None)
    return Exit.OK if review.ok else Exit.REFUSED


def _read(source: str) -> bytes:
    try:
        with click.open_file(source, "rb") as file:
            # One byte past the limit is enough to refuse a file, however large.
            data: bytes = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise Failure(
            f"Cannot read {click.format_filename(source)}: {error.strerror}.",
            "Name a file made by `tofu show -json PLANFILE`, or - for standard input.",
        ) from None
    return data


def _reply(review: Review) -> dict[str, object]:
    refusal = {
        "error": "A finding blocks this plan.",
        "hint": "Resolve each finding whose level is `block`, and plan again.",
    }
    return {
        "ok": review.ok,
        **({} if review.ok else refusal),
        "summary": review.summary,
        "changes": review.changes,
        "drift": review.drift,
        "outputs": review.outputs,
        "findings": review.findings,
    }
