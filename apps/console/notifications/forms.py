"""These only parse. The rules are in the services."""

from typing import Any

from django import forms
from django.http import QueryDict

from apps.accounts.models import Team
from apps.console.shared.editing import EditForm
from apps.console.shared.filters import ANY, FilterForm, menu_of
from apps.console.shared.forms import Form, line
from apps.notifications.audience import WHEN_MAILED
from apps.notifications.models import ALL_TOPICS, Channel, Delivery, Topic
from apps.stacks.models import Environment, Stack

_URL_HELP: dict[str, str] = {
    Channel.Kind.SLACK: "In your Slack app, open Incoming Webhooks and add one for the channel.",
    Channel.Kind.TEAMS: "In the Teams channel's menu, open Workflows and choose the template "
    "that posts webhook alerts to a channel.",
    Channel.Kind.WEBHOOK: "It gets signed JSON. The signing secret is shown once, after adding.",
}


class ChannelForm(EditForm):
    name = forms.CharField(max_length=80, help_text="What the portal calls it, like #infra-prod.")
    url = forms.CharField(
        label="Webhook URL", widget=forms.PasswordInput({"autocomplete": "new-password"})
    )
    address = forms.CharField(label="E-mail address", widget=line("platform@example.com"))
    enabled = forms.BooleanField(label="Send messages to this channel", required=False)

    def __init__(
        self, data: QueryDict | None, *, kind: str, channel: Channel | None = None
    ) -> None:
        shown = ("name", "address", "enabled") if channel else ()
        initial = {name: getattr(channel, name) for name in shown}
        super().__init__(data, initial=initial, secrets={"url": channel.url} if channel else {})
        if channel is None:
            del self.fields["enabled"]
        if kind == Channel.Kind.EMAIL:
            del self.fields["url"]
            return
        del self.fields["address"]
        url = self.fields["url"]
        if channel:
            url.required = False
            url.help_text = f"One on {channel.destination} is stored. Leave this empty to keep it."
        else:
            url.help_text = f"{_URL_HELP[kind]} The URL is encrypted, and never shown again."


class Events(forms.MultipleChoiceField):
    widget = forms.CheckboxSelectMultiple

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(required=False, **kwargs)


class RouteForm(Form):
    events = Events(choices=Topic.choices, initial=Topic.values)
    team = forms.ModelChoiceField(
        Team.objects.all(), label="Owning team", required=False, empty_label="Any"
    )
    environment = forms.ModelChoiceField(
        Environment.objects.all(), required=False, empty_label="Any"
    )
    stack = forms.ModelChoiceField(
        Stack.objects.all(),
        to_field_name="slug",
        required=False,
        widget=line("Any"),
        error_messages={"invalid_choice": "There is no stack of that name."},
    )


class PreferencesForm(EditForm):
    events = Events(
        label="Send me an e-mail for",
        choices=[(topic.value, f"{topic.label}. {WHEN_MAILED[topic]}") for topic in Topic],
    )


class LogFilters(FilterForm):
    channel = forms.ChoiceField(
        choices=lambda: menu_of(Channel.objects.values_list("name", flat=True))
    )
    user = forms.CharField(label="Person", widget=line("Username"))
    stack = forms.CharField(widget=line())
    event = forms.ChoiceField(choices=[ANY, *ALL_TOPICS])
    status = forms.ChoiceField(choices=[ANY, *Delivery.Status.choices])
