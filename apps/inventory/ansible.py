"""An Ansible inventory from stacks' outputs.

Whoever writes a stack's code must get no say over the machine that runs Ansible. So an output
sets three connection variables, each of a strict form, and all else is data under one name.
"""

import ipaddress
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Annotated, Any

import msgspec

from apps.core.errors import Conflict
from apps.stacks.models import Stack
from iacportal.tf.formats import jsontext
from iacportal.tf.formats.jsontext import Json
from iacportal.tf.masking.scrubber import HIDDEN

DEFAULT_OUTPUT = "ansible_hosts"
MAX_HOSTS = 10_000

_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9._-]{0,252}")
_ROLE = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,99}")
# Ansible's own groups, and the names by which a playbook means the machine that it runs on.
_RESERVED = {"all", "ungrouped", "localhost", "127.0.0.1"}
_PORTAL_GROUPS = ("stack_", "env_")
# A key cannot be marked as plain text, and Ansible decodes `__ansible_vault` and its like.
_UNSAFE_KEY = re.compile(r"\{|^#jinja2|^__ansible")


class Host(msgspec.Struct, forbid_unknown_fields=True):
    address: str | None = None
    port: Annotated[int, msgspec.Meta(ge=1, le=65535)] | None = None
    user: str | None = None
    roles: list[str] | None = None
    vars: dict[str, Any] | None = None


def ansible_inventory(stacks: Iterable[Stack], *, output: str = DEFAULT_OUTPUT) -> dict[str, Json]:
    """What an inventory script answers to `--list`."""
    hostvars: dict[str, dict[str, Json]] = {}
    groups: defaultdict[str, list[str]] = defaultdict(list)
    for stack in stacks:
        for name, described in _hosts_of(stack, output).items():
            if name in hostvars:
                raise Conflict(
                    f"Both {hostvars[name]['iacportal_stack']} and {stack} have a host named "
                    f"{name}. Rename one, or ask for these stacks apart.",
                    code="duplicate_host",
                )
            try:
                # Not strict, because a Terraform map turns a port into a string.
                host = msgspec.convert(described, Host, strict=False)
                _check(name, host)
                hostvars[name] = _variables(stack, host)
            except (ValueError, msgspec.ValidationError) as problem:
                raise _unusable(stack, output, f"has a bad host {name[:80]!r}. {problem}") from None
            for group in _groups(stack, host):
                groups[group].append(name)
    members = {group: {"hosts": hosts} for group, hosts in sorted(groups.items())}
    return {**members, "_meta": {"hostvars": hostvars}}


def _hosts_of(stack: Stack, name: str) -> dict[str, Json]:
    if (output := stack.outputs.filter(name=name).first()) is None:
        raise Conflict(
            f"{stack} has no output named {name}. Add it to the configuration, and apply.",
            code="no_output",
        )
    if output.sensitive or HIDDEN in output.value_json:
        raise _unusable(stack, name, "is sensitive or holds a secret. Keep secrets out of it.")
    hosts = jsontext.decode_any(output.value_json.encode())
    if not isinstance(hosts, dict):
        example = '{ web1 = { address = "10.0.0.5", roles = ["web"] } }'
        raise _unusable(stack, name, f"must be a map of hosts by name, such as {example}.")
    if len(hosts) > MAX_HOSTS:
        raise _unusable(stack, name, f"has more than {MAX_HOSTS:,} hosts. Split it.")
    return hosts


def _unusable(stack: Stack, output: str, problem: str) -> Conflict:
    return Conflict(f"The output {output} of {stack} {problem}", code="bad_output")


def _check(name: str, host: Host) -> None:
    if not _NAME.fullmatch(name):
        raise ValueError("A name takes letters, digits, dots, hyphens and underscores.")
    if name.lower() in _RESERVED:
        raise ValueError("That name has a meaning of its own in Ansible. Choose another.")
    if host.address is not None and not _is_address(host.address):
        raise ValueError("Its address must be an IP address or a DNS name.")
    if host.user is not None and not _NAME.fullmatch(host.user):
        raise ValueError("Its user takes letters, digits, dots, hyphens and underscores.")
    for role in host.roles or ():
        if not _ROLE.fullmatch(role):
            raise ValueError("A role is a letter, then letters, digits, hyphens or underscores.")
        if role.lower() in _RESERVED or _group_name(role).startswith(_PORTAL_GROUPS):
            raise ValueError(f"The role {role} is a reserved group name. Choose another.")
    if any(variable.startswith("ansible_") for variable in host.vars or ()):
        raise ValueError(
            "An output cannot set ansible_* variables, since some run commands. "
            "Use address, port and user, and keep the rest in your own group_vars."
        )


def _is_address(text: str) -> bool:
    try:
        return ipaddress.IPv6Address(text).scope_id is None
    except ValueError:
        return bool(_NAME.fullmatch(text))


def _variables(stack: Stack, host: Host) -> dict[str, Json]:
    variables = {
        "ansible_host": host.address,
        "ansible_port": host.port,
        "ansible_user": host.user,
        "iacportal_stack": stack.slug,
        "iacportal_environment": stack.environment.slug,
        "iacportal_roles": host.roles or [],
        "iacportal_vars": _as_data(host.vars or {}),
    }
    return {name: value for name, value in variables.items() if value is not None}


def _as_data(value: Json) -> Json:
    """With every string marked, so that Ansible never takes it for a template."""
    if isinstance(value, str):
        return {"__ansible_unsafe": value}
    if isinstance(value, list):
        return [_as_data(item) for item in value]
    if isinstance(value, dict):
        if key := next(filter(_UNSAFE_KEY.search, value), None):
            raise ValueError(f"Ansible could take the key {key[:80]!r} for code. Rename it.")
        return {key: _as_data(item) for key, item in value.items()}
    return value


def _groups(stack: Stack, host: Host) -> set[str]:
    names = (f"stack_{stack.slug}", f"env_{stack.environment.slug}", *(host.roles or ()))
    return set(map(_group_name, names))


def _group_name(name: str) -> str:
    return name.replace("-", "_")
