"""Fields and form handling that every settings page shares."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render

from apps.accounts.models import Role
from apps.console.shared.requests import ConsoleRequest
from apps.core.errors import Conflict, Invalid
from apps.stacks.models import Stack

# For names, paths and keys, which a phone would otherwise capitalize and correct.
VERBATIM = {"autocomplete": "off", "autocapitalize": "none", "spellcheck": "false"}
# The browser keeps no copy of such a field while its person signs in again.
SECRET = {"data-secret": True}


class Form(forms.Form):
    @contextmanager
    def showing_refusals(self) -> Iterator[None]:
        """Turn a service's refusal into an error on the field that it names."""
        try:
            yield
        except Invalid as error:
            self.add_error(error.field if error.field in self.fields else None, error.detail)
        except Conflict as error:
            self.add_error(None, error.detail)


class SecretTextarea(forms.Textarea):
    def __init__(self, attrs: dict[str, Any]) -> None:
        super().__init__(attrs | SECRET)

    def format_value(self, value: object) -> None:
        return None


class TextField(forms.CharField):
    """Several lines, without the CRLF that browsers send or a pasted file's BOM."""

    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").removeprefix("\ufeff").replace("\r\n", "\n")


class ListField(forms.Field):
    def __init__(self, *, separator: str = "\n", **kwargs: Any) -> None:
        super().__init__(required=False, **kwargs)
        self.separator = separator

    def prepare_value(self, value: list[str] | str | None) -> str | None:
        return self.separator.join(value) if isinstance(value, list) else value

    def to_python(self, value: str | None) -> list[str]:
        entries = (value or "").split(self.separator.strip(" "))
        return [entry.strip() for entry in entries if entry.strip()]


def line(placeholder: str = "") -> forms.TextInput:
    return forms.TextInput({**VERBATIM, "placeholder": placeholder})


def lines(rows: int, placeholder: str = "") -> forms.Textarea:
    return forms.Textarea({**VERBATIM, "rows": rows, "placeholder": placeholder})


def posted(request: HttpRequest) -> QueryDict | None:
    return request.POST if request.method == "POST" else None


def form_page(
    request: HttpRequest, template: str, form: forms.BaseForm, **context: object
) -> HttpResponse:
    status = Invalid.status if form.errors else 200
    return render(request, template, {"form": form, **context}, status=status)


def settings_page(
    request: ConsoleRequest, template: str, form: Form, stack: Stack, **context: object
) -> HttpResponse:
    can_change = request.access.can(Role.ADMIN, stack)
    return form_page(request, template, form, stack=stack, can_change=can_change, **context)
