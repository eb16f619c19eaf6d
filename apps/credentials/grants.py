"""The short-lived credentials that a job is granted."""

from dataclasses import dataclass, field

from apps.core.errors import PortalError
from apps.credentials import aws

TOKEN_FILE_VARIABLE = "IACPORTAL_IDENTITY_TOKEN_FILE"


class WrongAccount(PortalError):
    code = "wrong_account"


@dataclass(frozen=True)
class Grant:
    caller: aws.Caller | None = None
    token: str = field(default="", repr=False)

    @property
    def secrets(self) -> list[str]:
        keys = self.caller.keys.values() if self.caller else ()
        return list(filter(None, (*keys, self.token)))
