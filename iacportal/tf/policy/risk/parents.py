"""The object that a resource configures, such as the bucket of a lifecycle or of a policy."""

from msgspec import Struct

from iacportal.tf.formats.jsontext import Json
from iacportal.tf.formats.plan import ResourceChange
from iacportal.tf.masking.masks import UNKNOWN
from iacportal.tf.policy.risk.configuration import Configuration
from iacportal.tf.policy.risk.subject import Block, Subject, values_among, with_unknowns

_NOT_A_NAME = {"id", "etag", "role", "members", "condition", "policy_data", "timeouts"}
_NOT_A_NAME |= {"project", "location", "region", "zone"}


class Parent(Struct, frozen=True):
    """Nothing is lost on a parent that the same plan creates, nor more on one that it deletes."""

    type: str
    attributes: str  # Those of the resource that name its parent.

    def paths(self) -> list[str]:
        return self.attributes.split()

    def is_taken_over(self, subject: Subject) -> bool:
        """Whether the resource starts to configure a parent that exists already."""
        resource, configuration = subject.resource, subject.configuration
        if "create" not in resource.change.actions:
            return False
        kind, attributes = self._located(resource)
        after = with_unknowns(resource.change, attributes)
        if subject.before and all(after.get(n) == subject.before.get(n) for n in attributes):
            return False
        if any(after.get(name) is UNKNOWN and _awaits_new(subject, name) for name in attributes):
            return False
        return not _is_named(after, attributes, configuration.names(kind, "create"))

    def as_it_is(self, subject: Subject) -> Block:
        """Its present values, which are empty unless the stack manages it too."""
        existing = subject.configuration.existing(self.type)
        names = (each for each in values_among(subject.after, self.attributes) if type(each) is str)
        return next((existing[name] for name in names if name in existing), {})

    def is_deleted(self, resource: ResourceChange, configuration: Configuration) -> bool:
        kind, attributes = self._located(resource)
        return _is_named(resource.change.before, attributes, configuration.names(kind, "delete"))

    def _located(self, resource: ResourceChange) -> tuple[str, list[str]]:
        return self.type, self.paths()


class IamParent(Parent, frozen=True):
    """Google has IAM resources for over a hundred types, all named and laid out alike."""

    type: str = ""
    attributes: str = ""

    def is_taken_over(self, subject: Subject) -> bool:
        """Nobody holds a custom role yet that the same plan makes."""
        role = with_unknowns(subject.resource.change, ["role"]).get("role")
        is_new_role = role is UNKNOWN and _awaits_new(subject, "role")
        return not is_new_role and super().is_taken_over(subject)

    def _located(self, resource: ResourceChange) -> tuple[str, list[str]]:
        change = resource.change
        sides = (change.before, change.after, change.after_unknown)
        names = {name for side in sides if type(side) is dict for name in side} - _NOT_A_NAME
        return resource.type.rpartition("_iam_")[0], sorted(names) or ["project"]


def _awaits_new(subject: Subject, attribute: str) -> bool:
    """An unknown name is that of something new, unless it is a default or is being looked up."""
    references = subject.configuration.references(subject.resource, attribute)
    is_looked_up = any(name.startswith("data.") for name in references)
    return subject.is_configured(attribute) is not False and not is_looked_up


def _is_named(side: Json, attributes: list[str], names: set[str]) -> bool:
    texts = (each for each in values_among(side, " ".join(attributes)) if type(each) is str)
    return any(text in names or text.rpartition("/")[2] in names for text in texts)
