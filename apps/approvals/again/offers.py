"""What a person has left to read of a plan whose changes they have approved before."""

from dataclasses import dataclass

from apps.accounts.models import Role
from apps.approvals.again.differences import Difference, differences, unseen_code
from apps.approvals.again.equal import approvals_repeated
from apps.approvals.models import Decision
from apps.approvals.quorum import requesters_of
from apps.plans.models import Finding
from apps.runs.models import Run
from apps.stacks.permissions import Access


@dataclass(frozen=True)
class Offer:
    """They sign the new digest with `run_approve`, as anyone does."""

    approval: Decision
    differences: list[Difference]
    unseen: list[Difference]
    new_findings: list[Finding]
    # Review rules: those that they acknowledged for the very same findings, and the others.
    acknowledged: list[str]
    unacknowledged: list[str]


def offer_to(access: Access, run: Run) -> Offer | None:
    user_id = access.actor.user_id
    if not (run.is_waiting and access.can(Role.APPROVER, run.stack)):
        return None
    approval = approvals_repeated(user_id, [run.pk]).get(run.pk)
    if approval is None or user_id in requesters_of(run):
        return None
    earlier, findings = approval.run, list(run.findings.all())
    seen = set(map(_content, earlier.findings.all()))
    new = [each for each in findings if _content(each) not in seen]
    rules = _review_rules(findings)
    acknowledged = rules.intersection(approval.acknowledged) - _review_rules(new)
    manifests = earlier.sealed_plan.manifest, run.sealed_plan.manifest
    return Offer(
        approval=approval,
        differences=differences(access, *manifests),
        unseen=unseen_code(*manifests),
        new_findings=new,
        acknowledged=sorted(acknowledged),
        unacknowledged=sorted(rules - acknowledged),
    )


def _content(finding: Finding) -> tuple[str, ...]:
    return finding.rule, finding.level, finding.address, finding.message


def _review_rules(findings: list[Finding]) -> set[str]:
    return {each.rule for each in findings if each.level == Finding.Level.REVIEW}
