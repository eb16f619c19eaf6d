"""Forms for an HTTPS token or an SSH key. Neither is ever sent back to the browser."""

import re
from typing import Any

from django import forms

from apps.console.shared.editing import EditForm
from apps.console.shared.forms import VERBATIM, Form, SecretTextarea, TextField, line, lines


class UrlInput(forms.TextInput):
    def format_value(self, value: str | None) -> str | None:
        """A refused address may have been pasted with its token."""
        return re.sub(r"(?i)(https?://).*@", r"\1", value) if value else None


class CredentialForm(Form):
    username = forms.CharField(
        required=False, widget=line(), help_text="Only if the host asks for one with its tokens."
    )
    token = forms.CharField(
        required=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="Read access is enough.",
    )
    ssh_key = TextField(
        label="Private key",
        required=False,
        widget=SecretTextarea({**VERBATIM, "rows": 4}),
        help_text="A read-only deploy key, without a passphrase.",
    )
    known_hosts = TextField(label="Host key", required=False, widget=lines(3))

    @property
    def has_secret(self) -> bool:
        return bool(self.data.get("token") or self.data.get("ssh_key"))


class ModuleCredentialForm(CredentialForm):
    host = forms.CharField(
        widget=line("git.example.com"),
        help_text="A git host or module registry. Saving replaces that host's credential.",
    )


class RepositoryForm(CredentialForm, EditForm):
    name = forms.CharField(widget=line("infrastructure"))
    url = forms.CharField(
        label="Clone address",
        widget=UrlInput({**VERBATIM, "placeholder": "https://git.example.com/team/infra.git"}),
        help_text="HTTPS, or SSH like git@git.example.com:team/infra.git.",
    )
    remove_token = forms.BooleanField(label="Remove the stored token", required=False)

    def service_arguments(self) -> dict[str, Any]:
        """A secret that is left blank is kept."""
        values = dict(self.cleaned_data)
        values["token"] = values["token"] or ("" if values["remove_token"] else None)
        values["ssh_key"] = values["ssh_key"] or None
        del values["remove_token"]
        return values
