"""Events as people read them: a sentence, facts, and values before and after."""

import json
from dataclasses import dataclass
from typing import Any, NamedTuple

from apps.audit.models import Event
from apps.console.audit import words
from apps.stacks.services import variable_events


class Change(NamedTuple):
    name: str
    before: str
    after: str


@dataclass(frozen=True)
class Entry:
    event: Event
    details: dict[str, Any]

    @property
    def phrase(self) -> str:
        return words.phrase(self.event.action, self.event.subject)

    @property
    def summary(self) -> str:
        return f"{self.event.actor_name} {self.phrase}"

    @property
    def is_refusal(self) -> bool:
        return words.is_refusal(self.event.action)

    @property
    def facts(self) -> list[tuple[str, str]]:
        return [
            (_label(name), text)
            for name, value in self._fields().items()
            if not _is_change(value) and (text := _text(value))
        ]

    @property
    def changes(self) -> list[Change]:
        return [
            Change(_label(name), _text(value["before"]), _text(value["after"]))
            for name, value in self._fields().items()
            if _is_change(value) and (_text(value["before"]) or _text(value["after"]))
        ]

    def _fields(self) -> dict[str, Any]:
        """Events give changes by field, under `changes`, or as a whole `before` and `after`."""
        fields = dict(self.details)
        nested, before, after = (_take(fields, name) for name in ("changes", "before", "after"))
        for name in before | after:
            old, new = before.get(name), after.get(name)
            if old != new and ((before and after) or name == "value"):
                fields[name] = {"before": old, "after": new}
            else:
                fields[name] = old if before else new
        return fields | nested


def entry_of(event: Event) -> Entry:
    """The log must stay readable when someone has damaged an event."""
    try:
        details = variable_events.without_values(event.action, event.details)
    except (ValueError, TypeError):
        details = {"unreadable": "The details are damaged. Run `iacportal audit verify`."}
    return Entry(event, details)


def _take(fields: dict[str, Any], name: str) -> dict[str, Any]:
    return dict(fields.pop(name)) if isinstance(fields.get(name), dict) else {}


def _is_change(value: object) -> bool:
    return isinstance(value, dict) and value.keys() == {"before", "after"}


def _label(name: str) -> str:
    return name.replace("_", " ")


def _text(value: object) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case list():
            return ", ".join(_text(each) for each in value)
        case dict():
            return json.dumps(value, ensure_ascii=False) if value else ""
    return str(value)
