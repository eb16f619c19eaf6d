"""What the audit log says of a variable. It is permanent and unencrypted, so it says little."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress

from django.db.models import Q

from apps.audit.models import Event
from apps.stacks.models import Variable

ACTIONS = ("variable.set", "variable.deleted")
MAX_RECORDED_CHARACTERS = 200

LOOKS_SECRET = re.compile(
    r"secret|passw|token|credential|private_?key|api_?key|access_?key|conn_str", re.IGNORECASE
)
_HOLDS_SECRET = re.compile(r"://[^/\s]*@|-----BEGIN")
# These say where state lives. Any other backend setting may be a credential.
_PLAIN_BACKEND_SETTINGS = {
    *("bucket", "key", "prefix", "region", "workspace_key_prefix", "schema_name"),
    *("resource_group_name", "storage_account_name", "container_name"),
    *("dynamodb_table", "use_lockfile", "encrypt"),
}


def described(variable: Variable, *, is_new: bool = False, hide: bool = False) -> dict[str, object]:
    """`is_new` says that a value was given, not that it differs: that would confirm a guess."""
    value = variable.value
    if variable.secret:
        value = "(a new secret)" if is_new else "(secret)"
    elif hide or not _may_be_recorded(variable):
        value = "(a new value, not recorded)" if is_new else "(not recorded)"
    names = ("kind", "phase", "secret", "hcl")
    return {**{name: getattr(variable, name) for name in names}, "value": value}


def secret_until(events: Sequence[Event]) -> dict[tuple[str, str], int]:
    """By stack and name, the last event whose value may be a secret now, even under a new name."""
    concerned = [event for event in events if event.action in ACTIONS]
    if not concerned:
        return {}
    later = Event.objects.filter(
        Q(details_json__contains='"secret":true') | Q(details_json__contains='"renamed_to":'),
        action__in=ACTIONS,
        stack__in={event.stack for event in concerned},
        sequence__gte=min(event.sequence for event in concerned),
    )
    until: dict[tuple[str, str], int] = {}
    for sequence, stack, text in later.reverse().values_list("sequence", "stack", "details_json"):
        with suppress(ValueError, KeyError, TypeError):  # A damaged event must not hide the rest.
            details = json.loads(text)
            if '"secret":true' in text or (stack, details["renamed_to"]) in until:
                until.setdefault((stack, details["name"]), sequence)
    return until


def _may_be_recorded(variable: Variable) -> bool:
    if variable.kind == Variable.Kind.BACKEND and variable.name not in _PLAIN_BACKEND_SETTINGS:
        return False
    return not (
        variable.kind == Variable.Kind.FILE
        or len(variable.value) > MAX_RECORDED_CHARACTERS
        or LOOKS_SECRET.search(f"{variable.name} {variable.value}")
        or _HOLDS_SECRET.search(variable.value)
    )
