"""Roles given to members, and roles that are defined with wildcards."""

from collections.abc import Iterator

from iacportal.tf.formats.jsontext import Json
from iacportal.tf.masking.masks import UNKNOWN
from iacportal.tf.policy.findings import Finding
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

# The name of an object that the stack itself makes is neither a built-in role nor the public.
_OWN_OBJECT = r"(aws|azurerm|azuread|google|kubernetes)_.*|data\.google_iam_policy.*"


def widened(subject: Subject, what: str, *, to_anyone: bool = False) -> Finding:
    if to_anyone:
        message = (
            f"It grants {what} to anyone, inside or outside your organisation. Name the "
            "principals that need it, or confirm that it is meant to be public."
        )
    else:
        message = (
            f"It grants {what}. Whoever holds or steals this access can do far more than one job "
            "needs. Grant only the actions that are used, on named resources."
        )
    return RULES["iam-widened"].finding(subject.resource.address, message)


class Grant(Check, frozen=True):
    """Roles and their members. Paths start at `within`, but for `scope`."""

    roles: str = ""
    members: str = ""
    owners: str = ""  # The pattern of roles that amount to owning everything in scope.
    public: str = ""  # The pattern of members that stand for anyone.
    within: str = ""
    scope: str = ""
    unless: Conditions = {}

    def paths(self) -> list[str]:
        inner = paths_within(self.within, self.roles, self.members, *self.unless)
        return [*inner, *self.scope.split()]

    def findings(self, subject: Subject) -> Iterator[Finding]:
        self._note_unknowns(subject)
        new = self._risky(subject.after)
        if new and self._keeps_scope(subject):
            new -= self._risky(subject.before)
        if not new:
            return
        owner_roles = sorted({role for role, _, _ in new if self._is_owner(role)})
        what = "access"
        if owner_roles:
            names = (role.rpartition("/")[2] for role in owner_roles)
            what = f"an owner role{subject.quoted(names, self.paths())}"
        yield widened(subject, what, to_anyone=any(is_public for _, _, is_public in new))

    def _risky(self, side: Block) -> set[tuple[str, str, bool]]:
        """Each role, member and whether that is the public."""
        risky = set()
        for block in values_at(side, self.within):
            if any_holds(self.unless, block):
                continue
            members = values_among(block, self.members) or [""]
            public = [each for each in members if self.public and matches(self.public, each)]
            roles = [str(each) for each in values_among(block, self.roles) if each is not UNKNOWN]
            owners = {role for role in roles if self._is_owner(role)}
            risky |= {(role, str(each), False) for role in owners for each in members}
            risky |= {(role, "", True) for role in roles or [""] if public}
        return risky

    def _is_owner(self, role: Json) -> bool:
        return bool(self.owners) and matches(self.owners, role)

    def _keeps_scope(self, subject: Subject) -> bool:
        return all(
            subject.after.get(name) in (subject.before.get(name), UNKNOWN)
            for name in self.scope.split()
        )

    def _note_unknowns(self, subject: Subject) -> None:
        # A role may be given by name or by id, and then the other is computed.
        roles = paths_within(self.within, self.roles) if self.owners else []
        if any(UNKNOWN not in values_at(subject.after, path) for path in roles):
            roles = []
        members = paths_within(self.within, self.members) if self.public else []
        for path in (*roles, *members):
            if UNKNOWN in values_at(subject.after, path):
                names = subject.configuration.references(subject.resource, path)
                if not any(matches(_OWN_OBJECT, name) for name in names):
                    subject.note_unknown(path)


class RoleRules(Check, frozen=True):
    """A role's own definition, where `*` among its actions allows them all."""

    within: str
    actions: str
    targets: str = ""
    wildcard: str = r"\*"

    def paths(self) -> list[str]:
        return paths_within(self.within, self.actions, self.targets)

    def findings(self, subject: Subject) -> Iterator[Finding]:
        for path in paths_within(self.within, self.actions):
            if UNKNOWN in values_at(subject.after, path):
                subject.note_unknown(path, rarely_computed=True)
        old = self._wildcards(subject.before)
        new = [
            action
            for action, target in sorted(self._wildcards(subject.after))
            if old.isdisjoint([(action, target), (action, "*"), ("*", target), ("*", "*")])
        ]
        if new:
            yield widened(subject, f"wildcard actions{subject.quoted(new, self.paths())}")

    def _wildcards(self, side: Block) -> set[tuple[str, str]]:
        found = set()
        for rule in values_at(side, self.within):
            targets = [str(each) for each in values_among(rule, self.targets)] or ["*"]
            actions = {str(each) for each in values_among(rule, self.actions)}
            wide = [action for action in actions if matches(self.wildcard, action)]
            if self.targets and "*" in targets:
                # Any verb on every kind of object includes reading or writing secrets.
                wide = list(actions)
            found |= {(action, "*") for action in wide if "*" in targets}
            found |= {("*", target) for target in targets if wide and "*" not in targets}
        return found
