"""What `providers schema -json` says about the arguments of a resource type."""

import msgspec
from msgspec import Raw, Struct

from iacportal.tf.formats.jsontext import Json


class Attribute(Struct):
    type: Json = None
    nested_type: "Block | None" = None
    optional: bool = False
    computed: bool = False


class _Holder(Struct):
    block: "Block"


class Block(Struct):
    """An empty one stands for a schema that is not known."""

    attributes: dict[str, Attribute] = {}
    block_types: dict[str, _Holder] = {}

    def inner(self, name: str) -> "Block":
        if name in self.block_types:
            return self.block_types[name].block
        attribute = self.attributes.get(name)
        return attribute.nested_type or Block() if attribute else Block()

    def is_read_only(self, name: str) -> bool:
        attribute = self.attributes.get(name)
        return attribute is not None and attribute.computed and not attribute.optional


class _Provider(Struct):
    # Left undecoded: a cloud's provider has over a thousand types.
    resource_schemas: dict[str, Raw] = {}


class Schemas(Struct):
    provider_schemas: dict[str, _Provider] = {}

    def of(self, provider: str | None, resource_type: str) -> Block:
        found = self.provider_schemas.get(provider or "", _Provider()).resource_schemas
        if resource_type not in found:
            return Block()
        return msgspec.json.decode(found[resource_type], type=_Holder).block


def parse_schemas(data: bytes) -> Schemas:
    return msgspec.json.decode(data, type=Schemas)
