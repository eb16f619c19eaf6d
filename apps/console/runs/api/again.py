"""What is left to read of a plan whose changes the caller has approved before."""

from datetime import datetime

from ninja import Field, Schema

from apps.approvals.again.differences import Kind
from apps.console.review.api.changes import FindingOut


class DifferenceOut(Schema):
    kind: Kind
    name: str
    change: str = Field(description="Such as `added`, `removed`, `changed`, or the two versions")


class AgainOut(Schema):
    run: int = Field(
        alias="approval.run_id",
        description="The equal plan. `GET /runs/ID/code?since=` this has the code's difference",
    )
    approved_at: datetime = Field(alias="approval.created_at")
    reason: str = Field(alias="approval.reason")
    acknowledged: list[str] = Field(description="Rules that you accepted for the same findings")
    unacknowledged: list[str] = Field(description="Rules with a finding that is new to you")
    differences: list[DifferenceOut] = Field(description="In the inputs")
    unseen: list[DifferenceOut] = Field(
        description="Remote modules and providers whose code differs, or may. No diff shows it"
    )
    new_findings: list[FindingOut]
