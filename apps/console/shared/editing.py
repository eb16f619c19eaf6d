"""Keeps a form that was opened earlier from undoing newer changes.

A page that edits something stored makes its form an `EditForm`, and puts `@editing` on its view.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import wraps
from secrets import token_hex
from typing import Any, TypedDict, cast

from django import forms
from django.core import signing
from django.db import transaction
from django.db.models import Model, QuerySet
from django.forms.utils import pretty_name
from django.http import Http404, HttpResponse, QueryDict
from django.http.response import HttpResponseBase
from django.shortcuts import render

from apps.accounts.models import Team, User
from apps.accounts.services import keeping_an_administrator
from apps.console.shared.forms import Form, ListField, SecretTextarea
from apps.console.shared.guards import P, View
from apps.console.shared.requests import ConsoleRequest
from apps.core import keys
from apps.core.errors import NotFound
from apps.signon.groups import mappings_lock
from apps.stacks.models import Environment, VariableSet

_FIELD = "opened_with"
_signer = signing.Signer(salt="edit-form.1")
# Any other widget may hold a secret, or holds no typing.
_PLAIN_WIDGETS = (forms.TextInput, forms.Textarea, forms.NumberInput, forms.EmailInput)
_NEVER_SENT_BACK = (forms.PasswordInput, SecretTextarea, forms.FileInput)

Value = bool | str | list[str]


class Snapshot(TypedDict):
    """What was stored when the form was opened. The page carries it, signed."""

    salt: str
    digests: dict[str, str]
    secrets: dict[str, str]
    # Kept whole, so that two people's ticks in one list can be merged.
    ticked: dict[str, list[str]]
    plain: list[str]


@dataclass(frozen=True)
class NewerChange:
    label: str
    summary: str
    # A value that is too long for the summary.
    text: str = ""
    is_contested: bool = False


class EditForm(Form):
    """Invalid if `initial` has changed since its page was made. It then holds both edits.

    `secrets` has the stored value of each write-only field, which `initial` must not.
    """

    opened_with = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, *args: Any, secrets: Mapping[str, str] | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._secrets = secrets or {}
        self.newer: list[NewerChange] = []
        self.to_enter_again: list[str] = []
        # Called when the page is made, by when a subclass has added its fields.
        self.fields[_FIELD].initial = self._signed_snapshot

    def full_clean(self) -> None:
        if not self.is_bound:
            super().full_clean()
            return
        self.data = data = cast(QueryDict, self.data).copy()
        refusal = self._merge_newer(data) if _FIELD in data else ""
        data[_FIELD] = self._signed_snapshot()
        super().full_clean()
        self.cleaned_data.pop(_FIELD)
        if refusal:
            self.to_enter_again += [
                str(each.label)
                for each in self.visible_fields()
                if each.data and self._is_never_sent_back(each)
            ]
            self.add_error(None, refusal)

    def _is_never_sent_back(self, bound: forms.BoundField) -> bool:
        is_secret = bool(self._secrets.get(bound.name))
        return is_secret or isinstance(bound.field.widget, _NEVER_SENT_BACK)

    def _signed_snapshot(self) -> str:
        salt = token_hex(8)
        snapshot = Snapshot(salt=salt, digests={}, secrets={}, ticked={}, plain=[])
        for bound in self.visible_fields():
            name, stored = bound.name, _comparable(bound.field, bound.initial)
            if isinstance(stored, list):
                snapshot["ticked"][name] = stored
            else:
                snapshot["digests"][name] = _digest(salt, stored)
            if secret := self._secrets.get(name):
                snapshot["secrets"][name] = _digest(salt, [name, secret])
            if type(bound.field.widget) in _PLAIN_WIDGETS and name not in self._secrets:
                snapshot["plain"].append(name)
        return _signer.sign_object(snapshot, compress=True)

    def _merge_newer(self, data: QueryDict) -> str:
        """Puts newer values into the fields that the person left alone. Says why not to save."""
        if (opened := _snapshot_in(data)) is None:
            return (
                "Nothing was saved, because the portal cannot tell what this form was opened "
                "with. Compare it with a newly opened one, then save again."
            )
        for bound in self.visible_fields():
            merge = self._merge_ticks if bound.name in opened["ticked"] else self._merge_value
            change = merge(bound, opened, data)
            if change := self._merge_secret(bound, opened, data) or change:
                self.newer.append(change)
        return "Nothing was saved: this changed after you opened the form." if self.newer else ""

    def _merge_value(
        self, bound: forms.BoundField, opened: Snapshot, data: QueryDict
    ) -> NewerChange | None:
        salt, field = opened["salt"], bound.field
        stored, typed = _comparable(field, bound.initial), _comparable(field, bound.data)
        # A field that the page did not have was sent empty.
        before = opened["digests"].get(bound.name) or _digest(salt, typed)
        if stored == typed or _digest(salt, stored) == before:
            return None
        is_contested = _digest(salt, typed) != before
        if not is_contested:
            data[bound.html_name] = "on" if stored is True else str(stored or "")
        if isinstance(stored, str) and (len(stored) > 200 or "\n" in stored):
            return NewerChange(str(bound.label), "now reads:", stored, is_contested)
        return NewerChange(str(bound.label), f"is now {_worded(field, stored)}.", "", is_contested)

    def _merge_ticks(
        self, bound: forms.BoundField, opened: Snapshot, data: QueryDict
    ) -> NewerChange | None:
        before, typed = set(opened["ticked"][bound.name]), set(bound.data)
        stored = set(cast(list[str], _comparable(bound.field, bound.initial)))
        added, removed = stored - before, before - stored
        merged = (typed | added) - removed
        if merged == typed:
            return None
        data.setlist(bound.html_name, sorted(merged))
        parts = [
            f"{verb} {', '.join(_worded(bound.field, each) for each in sorted(values))}"
            for verb, values in (("gained", added), ("lost", removed))
            if values
        ]
        return NewerChange(str(bound.label), f"{' and '.join(parts)}.")

    def _merge_secret(
        self, bound: forms.BoundField, opened: Snapshot, data: QueryDict
    ) -> NewerChange | None:
        secret, before = self._secrets.get(bound.name), opened["secrets"].get(bound.name)
        if secret and before != _digest(opened["salt"], [bound.name, secret]):
            return NewerChange(str(bound.label), "has a new secret, which is never shown.")
        if before and not secret:
            if bound.data not in ("", bound.initial) and not self._is_never_sent_back(bound):
                # It was typed as a secret, and the field would now show and store it in clear.
                data[bound.html_name] = bound.initial or ""
                self.to_enter_again.append(str(bound.label))
            return NewerChange(str(bound.label), "no longer has a secret.")
        return None


def _comparable(field: forms.Field, value: Any) -> Value:
    """The same for a stored value and for what a browser sends back of it."""
    if isinstance(field, forms.BooleanField):
        return bool(value)
    if isinstance(field, ListField):
        value = field.to_python(field.prepare_value(value))
    value = field.prepare_value(value)
    if isinstance(field, forms.MultipleChoiceField | forms.ModelMultipleChoiceField):
        return sorted(map(str, value or ()))
    text = "" if value is None else str(value).replace("\r\n", "\n").replace("\r", "\n")
    return text.strip() if getattr(field, "strip", True) else text


def _digest(salt: str, value: Value) -> str:
    """Keyed, and salted for each page, so that it can be neither guessed nor compared."""
    return keys.fingerprint([salt, value])[:24]


def _worded(field: forms.Field, value: Value) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(field, forms.ChoiceField):
        for _, options, _ in field.widget.optgroups("", [value]):
            if chosen := [each["label"] for each in options if each["selected"]]:
                return f"“{chosen[0]}”"
    if isinstance(field, forms.ModelChoiceField):
        return "one that is gone"
    return f"“{value}”" if value else "empty"


def _snapshot_in(data: QueryDict) -> Snapshot | None:
    try:
        return cast(Snapshot, _signer.unsign_object(data.get(_FIELD, "")))
    except signing.BadSignature:
        return None


def editing(
    model: type[Model], argument: str = "", *, column: str = "pk"
) -> Callable[[View[P]], View[P]]:
    """Locks a row before the view reads anything, so that nothing gets between check and save.

    It is the row that the address's `argument` names, or else the signed-in user's. Whatever
    else writes the form's values must lock or update the same row.
    """

    def decorate(view: View[P]) -> View[P]:
        @wraps(view)
        def locked(
            request: ConsoleRequest, /, *args: P.args, **kwargs: P.kwargs
        ) -> HttpResponseBase:
            key = kwargs.get(argument) if argument else request.user.pk
            if request.method != "POST" or key is None:
                return view(request, *args, **kwargs)
            try:
                with transaction.atomic():
                    _lock(QuerySet(model).filter(**{column: key}))
                    return view(request, *args, **kwargs)
            except (Http404, NotFound):
                if opened := _snapshot_in(request.POST):
                    return _gone_page(request, opened)
                raise

        vars(locked)["locks"] = model
        return locked

    return decorate


def _lock(rows: QuerySet[Any]) -> None:
    if rows.model in (User, Team):
        # Signing in changes a team's members, and the services take these two locks first.
        mappings_lock()
        with keeping_an_administrator():
            pass
    elif rows.model is VariableSet:
        rows = Environment.objects.filter(variable_sets__in=rows)
    list(rows.select_for_update(of=["self"], no_key=True).order_by().values_list("pk"))


def _gone_page(request: ConsoleRequest, opened: Snapshot) -> HttpResponse:
    typed = {
        name.partition(":")[2] or pretty_name(name): text
        for name in opened["plain"]
        if (text := request.POST.get(name, "").replace("\r\n", "\n"))
        and _digest(opened["salt"], text) != opened["digests"][name]
    }
    return render(request, "shared/gone.html", {"typed": typed}, status=NotFound.status)
