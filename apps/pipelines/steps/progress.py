"""How far an apply has come, in the form in which its job's row keeps that."""

from collections.abc import Collection, Iterable

import msgspec

from apps.repairs.unsaved import object_fingerprint
from iacportal.tf.formats.events import Event, Progress
from iacportal.tf.masking.secrets import Scrubber


class IdSecrets(msgspec.Struct, frozen=True):
    """What a plan says of its objects' IDs. The job's folder keeps it, in case the worker dies."""

    values: list[str]
    unsafe_addresses: list[str]
    format: int = 1


class ApplyProgress(Progress):
    """Also notes each new object's ID. The engine may not save that for a long time."""

    def __init__(self, scrubber: Scrubber, unsafe_addresses: Collection[str]) -> None:
        super().__init__()
        self._scrubber = scrubber
        self._unsafe_addresses = set(unsafe_addresses)
        self._objects: dict[str, dict[str, str]] = {}

    def follow(self, events: Iterable[Event]) -> None:
        for event in events:
            self.update(event)
            if (event.type, event.action) == ("apply_complete", "create"):
                self._objects[event.address] = self._describe(event.address, event.id_value)

    def forget_ids(self) -> None:
        """Once the state is known to hold them."""
        self._objects.clear()

    def columns(self) -> dict[str, object]:
        return {
            "progress": [
                {
                    "address": self._scrubber.text(address),
                    **msgspec.structs.asdict(resource),
                    **self._objects.get(address, {}),
                }
                for address, resource in self.resources.items()
            ],
            "replaces_applied": sum(
                (each.action, each.status) == ("replace", "done")
                for each in self.resources.values()
            ),
        }

    def _describe(self, address: str, identifier: str) -> dict[str, str]:
        is_safe = (
            address not in self._unsafe_addresses
            and identifier.isprintable()
            and self._scrubber.text(identifier) == identifier
        )
        return {
            "id": identifier if is_safe else "",
            "fingerprint": object_fingerprint(address, identifier) if identifier else "",
        }
