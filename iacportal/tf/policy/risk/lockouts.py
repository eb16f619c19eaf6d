"""Changes that take access away from people and services that the code does not mention."""

import re
from collections.abc import Iterator

from iacportal.tf.formats.plan import ResourceChange, ValueChange
from iacportal.tf.policy.findings import Finding
from iacportal.tf.policy.risk.configuration import Configuration
from iacportal.tf.policy.risk.iam_documents import shutting_out
from iacportal.tf.policy.risk.parents import Parent
from iacportal.tf.policy.risk.subject import (
    Block,
    Check,
    Conditions,
    Subject,
    any_holds,
    matches,
    paths_within,
    values_among,
    values_at,
)
from iacportal.tf.policy.rules import RULES

_RULE = RULES["access-replaced"]


class Authoritative(Check, frozen=True):
    """A resource that sets a whole list, and so removes the entries that anyone else made."""

    what: str  # The list, as in "It sets ...".
    members: str = ""
    within: str = ""
    roles: str = ""  # Beside the members, where one may be listed under several.
    member_pattern: str = ""  # Finds the members inside a text.
    parent: Parent | None = None  # Given if a create replaces the list of an existing object.
    even_if_new: bool = False  # The list has entries from the start, so any create counts.
    emptied_by_delete: bool = False
    ends_with_it: bool = False  # A delete takes the entries that its state shows, and no others.
    one_may_leave: bool = False  # Taking a single member off the list is everyday work.
    one_may_change: bool = False  # So is naming another in place of the only one.
    shown: str = ""  # Where the parent's own state shows the members, from `within`.
    ignored: Conditions = {}  # Blocks at `within` that give no access.
    instead: str = ""  # The type that adds one entry and leaves the rest.
    only: Conditions = {}

    def paths(self) -> list[str]:
        naming = self.parent.paths() if self.parent else []
        return [*paths_within(self.within, self.members, self.roles), *naming, *self.only]

    def judges_creates(self) -> bool:
        return self.even_if_new or self.parent is not None

    def findings(self, subject: Subject) -> Iterator[Finding]:
        is_replaced = "delete" in subject.resource.change.actions
        if (is_replaced and self.emptied_by_delete) or not self._applies(subject.after):
            return
        if (subject.is_new and self.even_if_new) or self._takes_over(subject):
            advice = f", or add to it with {self.instead}" if self.instead else ""
            yield _RULE.finding(
                subject.resource.address,
                f"It sets {self.what}, so whatever is there now and is not in this code is "
                "removed. The plan cannot show who loses access, and that may be the stack "
                f"itself. Compare it with what is there today{advice}.",
            )
        elif dropped := self._dropped(subject):
            yield _RULE.finding(
                subject.resource.address,
                f"It sets {self.what}, and this change drops entries"
                f"{subject.quoted(dropped, self.paths())}. Whoever relies on them is locked out. "
                "Check that each is meant to go, and that an administrator remains.",
            )

    def removal(self, resource: ResourceChange, configuration: Configuration) -> Finding | None:
        if not self._is_emptied(resource.change):
            return None
        if self.parent and self.parent.is_deleted(resource, configuration):
            return None
        if "create" in resource.change.actions:
            verb, advice = "Replacing", "Only those in this code get it back."
        else:
            verb, advice = "Deleting", "To keep the entries, forget it with a removed block."
        return _RULE.finding(
            resource.address,
            f"{verb} it clears {self.what}, whoever made the entries. Find out who relies on "
            f"them, since they all lose their access. {advice}",
        )

    def _is_emptied(self, change: ValueChange) -> bool:
        if self.ends_with_it:
            return change.actions == ("delete",) and bool(self._granting(change.before))
        return self.emptied_by_delete and self._applies(change.before)

    def _applies(self, side: Block) -> bool:
        return not self.only or any_holds(self.only, side)

    def _takes_over(self, subject: Subject) -> bool:
        """Not if the plan shows who is on the parent's list now, and they all stay."""
        if not (self.parent and self.parent.is_taken_over(subject)):
            return False
        parent = self.parent.as_it_is(subject) if self.shown else {}
        if (self.within or self.shown).partition(".")[0] not in parent:
            return True
        return not self._entries(parent, self.shown) <= self._entries(subject.after, self.members)

    def _dropped(self, subject: Subject) -> list[str]:
        old = self._entries(subject.before, self.members)
        paths = paths_within(self.within, self.members, self.roles)
        attributes = dict.fromkeys(path.partition(".")[0] for path in paths)
        if not old or subject.note_unknowns(attributes) or subject.note_unknowns(paths):
            return []
        new = self._entries(subject.after, self.members)
        dropped = old - new
        is_routine = (self.one_may_leave and len(old) > 1) or (self.one_may_change and new)
        return [] if is_routine and len(dropped) == 1 else sorted(dropped)

    def _entries(self, side: Block, paths: str) -> set[str]:
        entries = set()
        for block in self._granting(side):
            members = [str(each) for each in values_among(block, paths) if each]
            if self.member_pattern:
                members = re.findall(self.member_pattern, " ".join(members))
            role = "".join(f" as {each}" for each in values_among(block, self.roles))
            entries |= {f"{member}{role}" for member in members}
        return entries

    def _granting(self, side: Block) -> list[Block]:
        blocks = (each for each in values_at(side, self.within) if type(each) is dict)
        return [each for each in blocks if not any_holds(self.ignored, each)]


class Switchover(Check, frozen=True):
    """A setting whose change voids every grant or login of one sort. Unset counts as empty."""

    path: str
    was: str
    becomes: str
    voided: str

    def paths(self) -> list[str]:
        return self.path.split()

    def judges_creates(self) -> bool:
        return False

    def findings(self, subject: Subject) -> Iterator[Finding]:
        old, new = (values_among(side, self.path) for side in (subject.before, subject.after))
        if all(matches(self.was, each) for each in old or [""]) and any(
            matches(self.becomes, each) for each in new
        ):
            yield _RULE.finding(
                subject.resource.address,
                f"After this change {self.voided} no longer count, and everyone who relies on "
                "them is locked out. Give them access in the new way first.",
            )


class DeniesEveryone(Check, frozen=True):
    """An AWS resource policy, whose deny beats whatever other policies allow."""

    parent: Parent | None = None  # Given if the policy is a resource of its own.

    def paths(self) -> list[str]:
        return ["policy", *(self.parent.paths() if self.parent else [])]

    def judges_creates(self) -> bool:
        return self.parent is not None

    def findings(self, subject: Subject) -> Iterator[Finding]:
        old, new = (
            {denial for each in values_at(side, "policy") for denial in shutting_out(each)}
            for side in (subject.before, subject.after)
        )
        has_users = not subject.is_new or (self.parent and self.parent.is_taken_over(subject))
        if new - old and has_users:
            yield _RULE.finding(
                subject.resource.address,
                "Its policy denies everything to all but the callers that it names, whatever "
                "their own policies allow. Check that those include everyone who uses it today, "
                "and this stack's own roles.",
            )
