"""What the rest of a plan, and its copy of the configuration, say about one resource."""

from functools import cached_property

from iacportal.tf.formats.jsontext import Json
from iacportal.tf.formats.plan import Plan, ResourceChange, members, without_keys
from iacportal.tf.formats.toolchain import configured_resources


class Configuration:
    """Its indexes are built on first use, since most plans need none of them."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._existing: dict[str, dict[str, dict[str, Json]]] = {}

    @cached_property
    def _blocks(self) -> dict[str, dict[str, Json]]:
        return {
            f"{prefix}{block.get('address')}": block
            for prefix, block in configured_resources(self._plan)
        }

    @cached_property
    def _deferred_reads(self) -> dict[str, ResourceChange]:
        changes = self._plan.resource_changes or ()
        return {each.address: each for each in changes if each.change.actions == ("read",)}

    @cached_property
    def _names(self) -> dict[tuple[str, str], set[str]]:
        found: dict[tuple[str, str], set[str]] = {}
        for each in self._plan.resource_changes or ():
            for action, side in (("create", each.change.after), ("delete", each.change.before)):
                if action in each.change.actions and type(side) is dict and not each.deposed:
                    found.setdefault((each.type, action), set()).update(_names(each.type, side))
        return found

    def existing(self, resource_type: str) -> dict[str, dict[str, Json]]:
        """The objects of a type that the stack has now, under each of their names and IDs."""
        if resource_type not in self._existing:
            changes = self._plan.resource_changes or ()
            sides = (each.change.before for each in changes if each.type == resource_type)
            self._existing[resource_type] = {
                name: side
                for side in sides
                if type(side) is dict
                for name in _names(resource_type, side)
            }
        return self._existing[resource_type]

    def names(self, resource_type: str, action: str) -> set[str]:
        """The known names and IDs of a type's objects that the plan creates, or deletes."""
        return self._names.get((resource_type, action), set())

    def block(self, resource: ResourceChange) -> dict[str, Json] | None:
        return self._blocks.get(without_keys(resource.address))

    def expressions(self, resource: ResourceChange, path: str) -> list[dict[str, Json]]:
        """What the code sets a path to. Plans leave `dynamic` blocks out."""
        found = [members(self.block(resource), "expressions")]
        for step in path.split("."):
            inner = [each if "references" in each else each.get(step) for each in found]
            found = [
                item
                for each in inner
                for item in (each if isinstance(each, list) else [each])
                if isinstance(item, dict)
            ]
        return found

    def references(self, resource: ResourceChange, path: str) -> list[str]:
        lists = (each.get("references") for each in self.expressions(resource, path))
        return [str(name) for names in lists if isinstance(names, list) for name in names]

    def deferred_source(self, resource: ResourceChange, path: str) -> ResourceChange | None:
        """The data source, read only during the apply, that a path alone refers to."""
        names = self.references(resource, path)
        if len({".".join(without_keys(name).split(".")[:3]) for name in names}) != 1:
            return None
        prefix = f"{resource.module_address}." if resource.module_address else ""
        reads = (self._deferred_reads.get(prefix + name) for name in names)
        return next(filter(None, reads), None)

    def provider_region(self, resource: ResourceChange) -> Json:
        """The region of a resource's provider, if it is a constant or a root variable."""
        key = str((self.block(resource) or {}).get("provider_config_key"))
        providers = members(self._plan.configuration, "provider_config")
        provider = members(providers, key) or members(providers, key.rpartition(":")[2])
        region = members(members(provider, "expressions"), "region")
        match region.get("references"):
            case [str(name)] if name.startswith("var.") and "module_address" not in provider:
                return members(self._plan.variables, name.removeprefix("var.")).get("value")
        return region.get("constant_value")


def _names(resource_type: str, side: dict[str, Json]) -> list[str]:
    noun = resource_type.rpartition("_")[2]
    values = map(side.get, ("id", "arn", "name", "email", noun, f"{noun}_id"))
    return [value for value in values if value and type(value) is str]
