from datetime import datetime

from ninja import Field, Schema


class EarlierRejectionOut(Schema):
    run: int = Field(alias="decision.run_id")
    user: str = Field(alias="decision.user_name")
    reason: str = Field(alias="decision.reason")
    time: datetime = Field(alias="decision.created_at")
    repeated: int = Field(description="How many of that run's changes this one makes too")
    total: int = Field(description="How many changes that run had")
