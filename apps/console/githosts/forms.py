from dataclasses import asdict, fields
from typing import Self

from django import forms
from django.http import QueryDict

from apps.accounts.models import User
from apps.console.shared.editing import EditForm
from apps.console.shared.forms import VERBATIM, Form, SecretTextarea, TextField, line
from apps.githosts.connections import Options, known_hosts
from apps.githosts.models import Connection
from apps.stacks.models import Repository


def _secret_box() -> forms.PasswordInput:
    return forms.PasswordInput({"autocomplete": "new-password"})


class ConnectionForm(EditForm):
    kind = forms.ChoiceField(
        label="Host",
        choices=Connection.Kind.choices,
        help_text="Another git server is only polled for pushes, and needs no API.",
    )
    api_url = forms.CharField(
        label="API address",
        required=False,
        widget=line(),
        help_text="GitHub: https://api.github.com or https://YOUR-SERVER/api/v3. "
        "GitLab: https://gitlab.com/api/v4 or https://YOUR-SERVER/api/v4. "
        "Gitea and Forgejo: https://YOUR-SERVER/api/v1.",
    )
    project = forms.CharField(required=False, widget=line("acme/infra"))
    api_token = forms.CharField(
        label="API token",
        required=False,
        widget=_secret_box(),
        help_text="GitHub: read and write access to pull requests and commit statuses. "
        "GitLab: the api scope and the Developer role. "
        "Gitea and Forgejo: write:repository, write:issue and read:user.",
    )
    app_id = forms.CharField(
        label="GitHub App ID",
        required=False,
        widget=line(),
        help_text="In place of a token. Install the app on the repository, with read access to "
        "contents, and read and write access to pull requests and commit statuses.",
    )
    app_private_key = TextField(
        label="App's private key",
        required=False,
        widget=SecretTextarea({**VERBATIM, "rows": 3}),
        help_text="The whole .pem file.",
    )
    plans_pushes = forms.BooleanField(label="Plan the stacks that a push affects", required=False)
    previews_requests = forms.BooleanField(
        label="Preview pull requests, with a status and a comment",
        required=False,
        help_text="Everyone who can read the repository can read the comment and its masked diff.",
    )
    poll_seconds = forms.IntegerField(
        label="Poll every (seconds)",
        required=False,
        min_value=10,
        max_value=86400,
        help_text="Also catches lost webhooks. Leave it blank to rely on webhooks alone.",
    )

    @classmethod
    def of(cls, connection: Connection, data: QueryDict | None = None) -> Self:
        stored = asdict(Options.of(connection))
        secrets = {"api_token": connection.api_token, "app_private_key": connection.app_private_key}
        return cls(data, initial=stored, secrets=secrets)

    def options(self) -> Options:
        return Options(**{field.name: self.cleaned_data[field.name] for field in fields(Options)})


class NewConnectionForm(ConnectionForm):
    repository = forms.ModelChoiceField(
        Repository.objects.filter(connection__isnull=True), empty_label=None
    )


class SecretForm(Form):
    webhook_secret = forms.CharField(
        label="New secret",
        required=False,
        widget=_secret_box(),
        help_text="Leave it blank to have one made, or paste GitLab's signing token.",
    )


class AccountForm(Form):
    host = forms.ChoiceField(choices=lambda: [(host, host) for host in known_hosts()])
    login = forms.CharField(label="Account name", widget=line())
    account_id = forms.CharField(
        label="Account ID",
        required=False,
        widget=line(),
        help_text="Needed for comments, and safer for pushes: a name can be given up and taken "
        "by someone else.",
    )
    user = forms.ModelChoiceField(
        User.objects.filter(is_active=True).order_by("username"), empty_label="Choose a user"
    )
