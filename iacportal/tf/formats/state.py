"""Raw state files. Ids and outputs can hold copies of secrets: scrub them before showing them."""

import re
from collections.abc import Collection, Iterator

from msgspec import Raw, Struct, field

from iacportal.tf.errors import TfError
from iacportal.tf.formats import jsontext
from iacportal.tf.formats.documents import STATE, read_document, wrong_document
from iacportal.tf.formats.jsontext import Json
from iacportal.tf.formats.plan import Output, instance_address
from iacportal.tf.masking.scrubber import Scrubber

__all__ = [
    "Instance",
    "Output",
    "State",
    "StateHeader",
    "outputs_only",
    "parse_state",
    "state_header",
    "with_header",
]

STATE_FORMAT = 4

_PROVIDER = re.compile(r'provider(?:\["([^"]+)"\]|\.([\w-]+))')


class StateHeader(Struct, frozen=True):
    serial: int
    lineage: str


class Instance(Struct, frozen=True):
    address: str
    mode: str
    type: str
    name: str
    module: str
    provider: str
    id: str
    status: str  # "", "tainted" or "deposed"


class PathStep(Struct):
    type: str
    value: Json


class StoredOutput(Output):
    type: Json = None


class StoredInstance(Struct):
    index_key: int | str | None = None
    status: str = ""
    deposed: str = ""
    provider: str = ""
    attributes: dict[str, Json] | None = None
    attributes_flat: dict[str, Json] | None = None
    sensitive_attributes: list[list[PathStep]] | None = None


class StoredResource(Struct):
    type: str
    name: str
    mode: str = "managed"
    module: str = ""
    provider: str = ""
    instances: list[StoredInstance] = []

    @property
    def address(self) -> str:
        return instance_address(self.module, self.mode, self.type, self.name, None)

    @property
    def provider_source(self) -> str:
        """OpenTofu records it on each instance where they use different configurations."""
        named = (self.provider, *(each.provider for each in self.instances))
        found = _PROVIDER.search(" ".join(named))
        return found[1] or found[2] if found else ""

    def described_instances(self) -> list[Instance]:
        return [_instance(self, stored) for stored in self.instances]


class State(Struct):
    version: int
    serial: int
    lineage: str
    engine_version: str = field(default="", name="terraform_version")
    outputs: dict[str, StoredOutput] = {}
    resources: list[StoredResource] = []

    @property
    def is_empty(self) -> bool:
        return not self.outputs and not any(resource.instances for resource in self.resources)

    @property
    def manages_nothing(self) -> bool:
        """True also when only data sources and outputs are left."""
        return not any(each.instances and each.mode == "managed" for each in self.resources)

    def instances(self) -> list[Instance]:
        return [
            _instance(resource, stored)
            for resource in self.resources
            for stored in resource.instances
        ]

    def marked_texts(self) -> Iterator[str]:
        """The strings and numbers in sensitive outputs and attributes."""
        for output in self.outputs.values():
            if output.sensitive:
                yield from jsontext.leaf_texts(output.value)
        for resource in self.resources:
            for stored in resource.instances:
                for path in stored.sensitive_attributes or ():
                    yield from jsontext.leaf_texts(list(_values_at(stored.attributes, path)))


def parse_state(data: bytes) -> State:
    state = read_document(data, State, STATE)
    if state.version != STATE_FORMAT:
        raise TfError(
            f"This state has format {state.version}, and only format {STATE_FORMAT} can be read. "
            "Apply it once with Terraform 0.13 or later to upgrade it."
        )
    return state


def state_header(data: bytes) -> StateHeader:
    """Serial and lineage. The rest is checked to be JSON, but not built in memory."""
    try:
        return jsontext.decode(data, StateHeader)
    except (ValueError, RecursionError):
        # The thorough reader knows what to call the file.
        return read_document(data, StateHeader, STATE)


def with_header(data: bytes, *, serial: int, lineage: str) -> bytes:
    """The same state under another serial and lineage, with all else kept byte for byte."""
    return jsontext.encode({**_members(data), "serial": serial, "lineage": lineage})


def outputs_only(
    data: bytes, scrubber: Scrubber | None = None, withheld: Collection[str] = ()
) -> bytes:
    """What a downstream stack may read. `terraform_remote_state` would drop any sensitivity."""
    state = parse_state(data)
    scrubber = scrubber or Scrubber()
    scrubber.add(state.marked_texts())
    stored = jsontext.decode_any(_members(data)["outputs"]) if state.outputs else {}
    outputs = {
        name: stored[name]
        for name, output in state.outputs.items()
        if not (output.sensitive or name in withheld)
        and scrubber.value(output.value) == output.value
    }
    return jsontext.encode(
        {
            "version": state.version,
            "terraform_version": state.engine_version,
            "serial": state.serial,
            "lineage": state.lineage,
            "outputs": outputs,
            "resources": [],
        }
    )


def _members(data: bytes) -> dict[str, Raw]:
    members = read_document(data, dict[str, Raw], STATE)
    if "version" not in members:
        raise wrong_document("JSON without a state format version", STATE)
    return members


def _instance(resource: StoredResource, stored: StoredInstance) -> Instance:
    provider = _PROVIDER.search(stored.provider or resource.provider)
    identifier = (stored.attributes or stored.attributes_flat or {}).get("id")
    return Instance(
        address=instance_address(
            resource.module, resource.mode, resource.type, resource.name, stored.index_key
        ),
        mode=resource.mode,
        type=resource.type,
        name=resource.name,
        module=resource.module,
        provider=provider[1] or provider[2] if provider else "",
        id="" if identifier is None else str(identifier),
        status="deposed" if stored.deposed else stored.status,
    )


def _values_at(value: Json, path: list[PathStep]) -> Iterator[Json]:
    """What a path leads to, or the nearest value above it where it cannot be followed."""
    if _is_typed(value):
        yield from _values_at(value["value"], path)
        # It may also be an ordinary object that happens to have these two attributes.
        if not path:
            return
    if not path:
        yield value
        return
    step = path[0].value
    key = step.get("value") if isinstance(step, dict) else step
    if isinstance(value, dict) and isinstance(key, str):
        yield from _values_at(value.get(key), path[1:])
    elif isinstance(value, list) and isinstance(key, int) and 0 <= key < len(value):
        yield from _values_at(value[key], path[1:])
    else:
        yield value


def _is_typed(value: Json) -> bool:
    """An attribute of no fixed type is stored as `{"value": ..., "type": ...}`."""
    if not isinstance(value, dict) or value.keys() != {"value", "type"}:
        return False
    return isinstance(value["type"], list) or value["type"] in ("string", "number", "bool")
