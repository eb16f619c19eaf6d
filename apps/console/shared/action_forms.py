"""The base and fields of forms that ask for an action. The services say what is required."""

from typing import Any

from django import forms
from django.core.files.uploadhandler import MemoryFileUploadHandler

from apps.console.shared.forms import ListField, line, lines
from apps.core.errors import Invalid, PortalError


class Comment(forms.CharField):
    def __init__(self, *, placeholder: str, **kwargs: Any) -> None:
        widget = forms.Textarea({"rows": 2, "placeholder": placeholder})
        super().__init__(required=False, max_length=2000, widget=widget, **kwargs)

    def to_python(self, value: str | None) -> str:
        """A browser counts a line break as one character, and then sends two."""
        return (value or "").replace("\r\n", "\n").strip()


class Addresses(ListField):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(widget=lines(2, "aws_instance.web[0]"), **kwargs)


class Verbatim(forms.CharField):
    """One line that the service insists on. `suggest` names a list of suggestions on the page."""

    def __init__(self, example: str, *, suggest: str = "", **kwargs: Any) -> None:
        widget = line(example)
        widget.attrs |= {"class": "mono", "required": True, "list": suggest or False}
        super().__init__(required=False, widget=widget, **kwargs)


class LockId(Verbatim):
    def __init__(self) -> None:
        super().__init__("", label="Type the lock's ID", help_text="No other lock is released.")


class KeepInMemory(MemoryFileUploadHandler):
    """Plans and states hold secrets in clear, and Django would spool a large file to disk."""

    def handle_raw_input(self, *args: object, **kwargs: object) -> None:
        self.activated = True


class Emergency(forms.BooleanField):
    def __init__(self) -> None:
        super().__init__(
            label="This is an emergency",
            required=False,
            help_text="It needs a reason and one approver, and passes a freeze. It is marked "
            "everywhere, and a second approver reviews it afterwards.",
        )


class ActionForm(forms.Form):
    def refuse(self, error: PortalError) -> None:
        field = error.field if isinstance(error, Invalid) else ""
        self.add_error(field if field in self.fields else None, error.detail)
