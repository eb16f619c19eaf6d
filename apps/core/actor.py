"""Who is acting. Records copy these values, so they outlive a rename or deactivation."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Actor:
    kind: Literal["person", "service", "system"]
    name: str
    user_id: int | None = None

    @classmethod
    def system(cls, name: str) -> "Actor":
        """The portal itself, or someone with a shell on its server. Holds every role."""
        return cls("system", name)

    @property
    def is_person(self) -> bool:
        return self.kind == "person"


WORKER = Actor.system("worker")
PORTAL = Actor.system("portal")
SERVER_SHELL = Actor.system("server shell")
