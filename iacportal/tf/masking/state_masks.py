"""What is secret in a raw state, which marks less than a plan does.

Older engines leave out the marks that only a provider's schema has, and a file does not say
reliably which engine wrote it. So names count too, whatever the marks say.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from iacportal.tf.doctor.secretive import is_secret_name, secrets_in
from iacportal.tf.formats.jsontext import Json, embedded_json, leaf_texts
from iacportal.tf.formats.state import PathStep, State, StoredInstance

# Resources that exist to hold a secret, and the plain names that they keep it under.
_SECRET_TYPE = re.compile(
    r"secret|password|sensitive|credential|token|^vault_|_key$|_key_pair$|_kms_"
    r"|^random_bytes$|_ssm_parameter$"
)
_PAYLOAD = re.compile(
    r"(plaintext_|encrypted_|binary_|string_|secret_)?"
    r"(result|values?|data|content|key|hex|base64|binary|payload|plaintext|text)(_base64|_json)?"
)
_ALSO_SECRET = re.compile(r"(^|_)(sensitive|bcrypt|secure)_|password_v4$|_(uri|dsn)_with_cred")


def attributes_of(stored: StoredInstance) -> dict[str, Json]:
    attributes = stored.attributes or stored.attributes_flat or {}
    return {name: _untyped(value) for name, value in attributes.items()}


def mask_of(resource_type: str, stored: StoredInstance, attributes: dict[str, Json]) -> Json:
    """A mask in the form that plans have: the state's own marks, and what names give away."""
    mask = named_mask(attributes) | dict.fromkeys(_payloads(resource_type, attributes), True)
    for path in stored.sensitive_attributes or ():
        mask = _with_mark(mask, attributes, path)
    return mask


def named_mask(members: dict[str, Json]) -> dict[str, Json]:
    label = members.get("name")  # As in a list of environment variables.
    names = {"value": label} if isinstance(label, str) else {}
    return {key: _mask_by_name(names.get(key, key), value) for key, value in members.items()}


def certain_secrets(state: State) -> set[str]:
    """What is marked, and what a schema would mark. Quick enough to ask of many versions."""
    found = set(state.marked_texts())
    for resource in state.resources:
        for stored in resource.instances if _SECRET_TYPE.search(resource.type) else ():
            attributes = attributes_of(stored)
            for name in _payloads(resource.type, attributes):
                found.update(leaf_texts(attributes[name]))
    return found


def likely_secrets(state: State) -> set[str]:
    """What looks secret by its name or its shape."""
    found = set(_likely("", {name: output.value for name, output in state.outputs.items()}))
    for resource in state.resources:
        for stored in resource.instances:
            found.update(_likely("", attributes_of(stored)))
    return found


def _likely(name: str, value: Json) -> Iterator[str]:
    if not value:
        return
    if _is_secret_name(name):
        yield from secrets_in(name, value, is_sensitive=True)
    elif isinstance(value, dict):
        label = value.get("name")
        for key, item in value.items():
            yield from _likely(label if key == "value" and isinstance(label, str) else key, item)
    elif isinstance(value, list):
        for item in value:
            yield from _likely("", item)
    elif isinstance(value, str):
        document = embedded_json(value)
        yield from _likely("", document) if document else secrets_in("", value)


def _payloads(resource_type: str, attributes: dict[str, Json]) -> list[str]:
    if not _SECRET_TYPE.search(resource_type):
        return []
    return [name for name, value in attributes.items() if value and _PAYLOAD.fullmatch(name)]


@lru_cache(maxsize=4096)
def _is_secret_name(name: str) -> bool:
    return is_secret_name(name) or bool(_ALSO_SECRET.search(name))


def _mask_by_name(name: str, value: Json) -> Json:
    if not value or value is True:
        return False
    if _is_secret_name(name):
        return True
    if isinstance(value, dict):
        return named_mask(value)
    return isinstance(value, list) and [_mask_by_name("", item) for item in value]


def _with_mark(mask: Json, value: Json, path: list[PathStep]) -> Json:
    """Where a path cannot be followed, as into a set, all that it has reached is marked."""
    if mask is True or not path:
        return True
    step = path[0].value
    key = step.get("value") if isinstance(step, dict) else step
    if isinstance(value, dict) and isinstance(key, str) and key in value:
        mask = mask or {}
        mask[key] = _with_mark(mask.get(key), value[key], path[1:])
    elif isinstance(value, list) and isinstance(key, int) and 0 <= key < len(value):
        mask = mask or [False] * len(value)
        mask[key] = _with_mark(mask[key], value[key], path[1:])
    else:
        return True
    return mask


def _untyped(value: Json) -> Json:
    """An attribute of no fixed type is stored together with its type, which no path mentions."""
    match value:
        case {"value": inner, "type": "string" | "number" | "bool" | [str(), _]} if len(value) == 2:
            return inner
        case dict():
            return {key: _untyped(item) for key, item in value.items()}
        case list():
            return [_untyped(item) for item in value]
    return value
