"""Checks of single settings: protections that go off, and switches that make something public."""

from collections.abc import Iterator

from iacportal.tf.formats.jsontext import Json
from iacportal.tf.masking.masks import UNKNOWN
from iacportal.tf.policy.findings import Finding
from iacportal.tf.policy.risk.subject import (
    Block,
    Check,
    Subject,
    listed,
    matches,
    values_among,
    values_at,
)
from iacportal.tf.policy.rules import RULES

ENCRYPTION = "encryption"
LOGGING = "logging"
BACKUPS = "backups"
VERSIONING = "versioning"
DELETION = "deletion protection"
PUBLIC_BLOCK = "the block on public access"

_CONSEQUENCES = {
    ENCRYPTION: "Its data is then easier to read for someone who should not.",
    LOGGING: "What happens from then on leaves no record, and the gap cannot be filled later.",
    BACKUPS: "Lost data may then be gone for good, and existing backups may be removed.",
    VERSIONING: "What is overwritten or deleted can then not be brought back.",
    DELETION: "One mistaken plan or click can then destroy it.",
    PUBLIC_BLOCK: "One policy or ACL is then enough to publish the data.",
}
_OFF = r"|false|0|0s|no|off|none|disabled?|suspended|\{\}"


def switched_off(address: str, what: str, cause: str) -> Finding:
    advice = "Keep it on, or say why it is no longer needed."
    if what in (BACKUPS, VERSIONING, DELETION):
        advice = "Keep it on, or name a backup that outlives this change, and the way back."
    return RULES["protection-off"].finding(
        address, f"{cause} switches off {what}. {_CONSEQUENCES[what]} {advice}"
    )


class Protection(Check, frozen=True):
    """A setting that is on while any of its paths holds something other than an `off` value."""

    what: str
    path: str
    off: str = _OFF
    on_by_default: bool = False  # Leaving it out, as with `skip_final_snapshot`, protects.
    itemised: bool = False  # Each value protects by itself, as in a list of logs to keep.
    any_of: bool = False  # The paths are ways to the same end, and one may replace another.
    born_on: bool = False  # It is on before the resource exists, so a create can switch it off.
    if_offered: bool = False  # Its row spans a provider, so a type may well not have it.

    def paths(self) -> list[str]:
        return self.path.split()

    def judges_creates(self) -> bool:
        return self.born_on

    def is_on(self, side: Block) -> bool:
        values = values_among(side, self.path)
        return any(map(self._protects, values)) if values else self.on_by_default

    def findings(self, subject: Subject) -> Iterator[Finding]:
        if not subject.is_new and not self.is_on(subject.before):
            return
        for path in self.paths():
            if UNKNOWN in values_at(subject.after, path):
                subject.note_unknown(path)
                return
        if not self.is_on(subject.after) or self._is_partly_off(subject):
            yield self._finding(subject)

    def _finding(self, subject: Subject) -> Finding:
        old, new = subject.before, subject.after
        changed = [path for path in self.paths() if values_at(old, path) != values_at(new, path)]
        lowered = [path for path in changed if not all(map(self._protects, values_at(new, path)))]
        cause = f"The change to {listed(lowered or changed)}"
        return switched_off(subject.resource.address, self.what, cause)

    def _is_partly_off(self, subject: Subject) -> bool:
        old, new = (values_among(side, self.path) for side in (subject.before, subject.after))
        if self.any_of:
            return False
        if self.itemised:
            return not {str(each) for each in old if self._protects(each)} <= set(map(str, new))
        kept = sum(map(self._protects, new))
        if subject.is_new:
            return kept < len(new)
        return len(new) == len(old) and kept < sum(map(self._protects, old))

    def _protects(self, value: Json) -> bool:
        return not matches(self.off, value)


def waiver(what: str, path: str) -> Protection:
    """A setting that gives a protection up when it is true."""
    return Protection(what, path, off="true", on_by_default=True)


class Encryption(Protection, frozen=True):
    """Encryption at rest that a data store only has if it asks for it."""

    unless: str = ""  # Paths that give it in another way, such as from a snapshot.
    only_if_stated: bool = False  # Leaving it out may well encrypt.

    def paths(self) -> list[str]:
        return [self.path, *self.unless.split()]

    def judges_creates(self) -> bool:
        return True

    def findings(self, subject: Subject) -> Iterator[Finding]:
        if not subject.is_new and not self.is_on(subject.before):
            return
        if not self._is_lacking(subject):
            return
        if not subject.is_new:
            yield self._finding(subject)
            return
        yield RULES["unencrypted"].finding(
            subject.resource.address,
            f"This new data store does not ask for encryption at rest ({self.path}). Its disks "
            "and snapshots may be stored in clear, and encrypting later usually means a "
            "replacement. Switch it on now.",
        )

    def _is_lacking(self, subject: Subject) -> bool:
        values = values_at(subject.after, self.path)
        if UNKNOWN in values:
            subject.note_unknown(self.path)
            is_left_out = subject.is_configured(self.path) is False
            is_made_anew = "create" in subject.resource.change.actions
            if self.only_if_stated or not is_left_out or not is_made_anew:
                return False
        elif all(map(self._protects, values)) and (values or self.only_if_stated):
            return False
        if any(_known(values_among(subject.after, self.unless))):
            return False
        pending = [
            path
            for path in self.unless.split()
            if UNKNOWN in values_at(subject.after, path) and subject.is_configured(path)
        ]
        if pending and not _known(values):
            subject.hidden += pending
            return False
        return True


def _known(values: list[Json]) -> list[Json]:
    return [value for value in values if value is not UNKNOWN]


def encrypted(path: str, unless: str = "", *, only_if_stated: bool = False) -> Encryption:
    return Encryption(ENCRYPTION, path, unless=unless, only_if_stated=only_if_stated)


class Public(Check, frozen=True):
    """A setting that exposes a resource when it matches `when`."""

    path: str
    when: str = "true"
    on_create: bool = True  # False where being public is the default, or its whole purpose.
    if_unset: bool = False  # Leaving the setting out exposes it too.

    def paths(self) -> list[str]:
        return [self.path]

    def judges_creates(self) -> bool:
        return self.on_create

    def findings(self, subject: Subject) -> Iterator[Finding]:
        if exposing := self._exposing(subject.after):
            was = self._exposing(subject.before)
            if not was or any(_reach(each) > max(map(_reach, was)) for each in exposing):
                yield RULES["made-public"].finding(
                    subject.resource.address,
                    f"Its {self.path} setting opens it to the public, so people outside your "
                    "organisation may reach it or its data. Keep it private, or confirm that it "
                    "is meant to be public and what guards it then.",
                )
        elif UNKNOWN in values_at(subject.after, self.path):
            is_flag = self.when == "true" and "." not in self.path
            subject.note_unknown(self.path, rarely_computed=is_flag)

    def _exposing(self, side: Block) -> set[str]:
        values = values_at(side, self.path)
        if self.if_unset and not values:
            return {""}
        return {str(value).lower() for value in values if matches(self.when, value)}


def opened(path: str, when: str) -> Public:
    """A restriction that something is born without, so that lifting it in any way exposes it."""
    return Public(path, when, on_create=False, if_unset=True)


def _reach(setting: str) -> int:
    """Public writing goes further than public reading, and listing further than reading."""
    return ("write" in setting) + (setting == "container")
