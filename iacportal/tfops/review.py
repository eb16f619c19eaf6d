"""`tfops review`: a plan in JSON form, reviewed as the portal would."""

from pathlib import Path

from iacportal.tf.formats.documents import as_utf8
from iacportal.tf.formats.plan import parse_plan
from iacportal.tf.policy.findings import Finding
from iacportal.tf.review.plan_review import Review, review_plan
from iacportal.tfops.files import read_input
from iacportal.tfops.outcome import Exit, Failure, Reply


def run_review(source: str, *, policy: Path | None, as_markdown: bool) -> Reply:
    data = read_input(
        source, "Name a file made by `tofu show -json PLANFILE`, or - for standard input."
    )
    plan = parse_plan(data)
    findings: list[Finding] = []
    if policy:
        from iacportal.tfops.policy import policy_findings

        findings = policy_findings(as_utf8(data), policy)
    review = review_plan(plan, extra_findings=findings)
    reply = review_reply(review)
    if as_markdown:
        from iacportal.tf.review.markdown import review_markdown

        reply.text = lambda: review_markdown(review).removesuffix("\n").encode()
    require_unblocked(review, reply)
    return reply


def require_unblocked(review: Review, reply: Reply) -> None:
    if not review.ok:
        raise Failure(
            "A finding blocks this plan.",
            "Resolve each finding whose level is `block`, and plan again.",
            Exit.REFUSED,
            reply,
        )


def review_reply(review: Review, closing: str = "", **keys: object) -> Reply:
    def text() -> str:
        from iacportal.tfops.terminal import review_text

        return "\n\n".join(filter(None, [review_text(review), closing]))

    parts = ("summary", "changes", "drift", "outputs", "findings")
    return Reply(keys | {name: getattr(review, name) for name in parts}, text)
