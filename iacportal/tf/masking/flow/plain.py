"""What is no secret, though it stands beside one: in the same list, document or template."""

from collections.abc import Iterable, Iterator

from iacportal.tf.formats.jsontext import Json, embedded_json, leaf_texts
from iacportal.tf.masking.flow.masks import mask_by_origin
from iacportal.tf.masking.flow.origins import Origin, Secrecy
from iacportal.tf.masking.masks import marked_values
from iacportal.tf.masking.secret_parts import parts_of


def literals_beside_secrets(origins: Iterable[Origin]) -> set[str]:
    literals = {
        text for each in origins if each.peak >= Secrecy.COMPUTED for text in each.all_literals()
    }
    return literals | {part for text in literals if "\n" in text for _, part in parts_of(text)}


def plain_in_documents(origin: Origin, value: Json) -> Iterator[str]:
    """A JSON text is hidden whole, but that makes no secret of the host beside its password."""
    if origin.secrecy or origin.peak < Secrecy.COMPUTED:
        return
    if isinstance(value, dict):
        for key, item in value.items():
            yield from plain_in_documents(origin.member(key), item)
    elif isinstance(value, list):
        for item in value:
            yield from plain_in_documents(origin.item(), item)
    elif isinstance(value, str) and (document := embedded_json(value)):
        secret = marked_values(document, mask_by_origin(origin, document, lambda *_: True))
        yield from set(leaf_texts(document)) - set(leaf_texts(list(secret)))
