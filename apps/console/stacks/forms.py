import re
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

from django import forms

from apps.accounts.models import Role, Team
from apps.console.shared.editing import EditForm
from apps.console.shared.forms import ListField, line, lines
from apps.stacks.models import Environment, Repository, Stack
from apps.stacks.permissions import Access
from apps.stacks.services.stack_edits import SetTagForbidden
from apps.stacks.services.stacks import repositories_usable

_SHOWN = "Runs show these commands, so keep secrets in variables."


class CommandsField(ListField):
    """One a line. A command's further lines are indented by two spaces."""

    def prepare_value(self, value: list[str] | str | None) -> str | None:
        if isinstance(value, list):
            return "\n".join(command.replace("\n", "\n  ") for command in value)
        return value

    def to_python(self, value: str | None) -> list[str]:
        text = textwrap.dedent((value or "").removeprefix("\ufeff").replace("\r\n", "\n"))
        commands = re.split(r"\n(?!  |\n)", text)
        return [each.replace("\n  ", "\n").strip() for each in commands if each.strip()]


class StackForm(EditForm):
    description = forms.CharField(required=False)
    owner_team = forms.ModelChoiceField(Team.objects.all(), required=False, empty_label="No team")
    tags = ListField(
        separator=", ",
        widget=line(),
        help_text="Separated by commas. A tag can attach a variable set.",
    )
    repository = forms.ModelChoiceField(Repository.objects.none(), empty_label=None)
    branch = forms.CharField(widget=line(), help_text="Only its newest commit can be applied.")
    path = forms.CharField(
        required=False,
        widget=line("live/prod/network"),
        help_text="The root module's folder. Blank is the top of the repository.",
    )
    promoted_from = forms.ChoiceField(
        required=False,
        help_text="The stack that goes first. Until it has applied and verified a change to the "
        "code that both read, this stack's plan of that change needs review.",
    )
    engine = forms.ChoiceField(choices=Stack.Engine.choices)
    engine_version = forms.CharField(
        required=False,
        widget=line(),
        help_text="In full, like 1.11.5. "
        "Blank follows the repository's version file or required_version.",
    )
    var_files = ListField(
        widget=lines(2),
        help_text="One a line, from the stack's folder; later ones win. "
        "terraform.tfvars and *.auto.tfvars load by themselves.",
    )
    workspace = forms.CharField(
        widget=line(),
        help_text="What terraform.workspace gives. "
        "An own backend also keeps a separate state for each.",
    )
    state_mode = forms.ChoiceField(label="Keep state", choices=Stack.StateMode.choices)
    backend_files = ListField(
        label="Backend settings files",
        widget=lines(2),
        help_text="One a line, from the stack's folder. Each is given as -backend-config.",
    )
    watch_paths = ListField(
        label="Extra watched paths",
        widget=lines(2),
        help_text="One a line, from the top of the repository. A change to one makes a waiting "
        "plan stale, as it does in the stack's folder, local modules and var files.",
    )
    documentation_paths = ListField(
        label="Documentation",
        widget=lines(2),
        help_text="Patterns such as docs/ or *.png, one a line. Like *.md, these files neither "
        "start a plan nor make one stale, unless the code may read them.",
    )
    lock_timeout_seconds = forms.IntegerField(
        label="Wait for a lock", min_value=0, help_text="In seconds."
    )
    plan_timeout_seconds = forms.IntegerField(
        label="Plan time limit", min_value=1, help_text="In seconds."
    )
    apply_timeout_seconds = forms.IntegerField(
        label="Apply time limit",
        min_value=1,
        required=False,
        help_text="In seconds. Blank is none.",
    )
    parallelism = forms.IntegerField(
        min_value=1,
        required=False,
        help_text="Operations at once, in plans and applies. Blank is the engine's 10.",
    )
    before_plan = CommandsField(
        label="Commands before a plan",
        widget=lines(2, "make build"),
        help_text="They run in the sandbox, before init. What they build is sealed with the plan. "
        "One a line; a line indented by two spaces continues the one above. "
        f"{_SHOWN}",
    )
    after_plan = CommandsField(
        label="Commands after a plan",
        widget=lines(2),
        help_text=f"They get the plan's JSON, and a failure needs review. {_SHOWN}",
    )

    def __init__(self, *args: Any, access: Access, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        repository = cast("forms.ModelChoiceField[Repository]", self.fields["repository"])
        repository.queryset = repositories_usable(access)
        if not access.is_portal_admin:
            repository.help_text = "An administrator of the whole portal can choose any other."
        others = access.stacks().filter(archived_at=None).exclude(slug=self.initial.get("slug"))
        # The present one may be archived, or hidden from this person.
        names = {*others.values_list("slug", flat=True), self.initial.get("promoted_from") or ""}
        first = cast(forms.ChoiceField, self.fields["promoted_from"])
        first.choices = [(name, name or "No other stack") for name in sorted({"", *names})]

    @contextmanager
    def showing_refusals(self) -> Iterator[None]:
        with super().showing_refusals():
            try:
                yield
            except SetTagForbidden as error:
                self.add_error("tags", error.detail)

    @property
    def advanced_has_errors(self) -> bool:
        names = list(self.fields)
        return any(name in self.errors for name in names[names.index("workspace") :])


class NewStackForm(StackForm):
    slug = forms.CharField(
        label="Name",
        widget=line("network-prod"),
        help_text="Lowercase. It is part of the state's address, so it cannot change later.",
    )

    field_order = ["slug", "environment"]

    def __init__(self, *args: Any, access: Access, **kwargs: Any) -> None:
        super().__init__(*args, access=access, **kwargs)
        self.fields["environment"] = forms.ModelChoiceField[Environment](
            access.environments(Role.ADMIN),
            empty_label="Choose an environment",
            help_text="Sets how many must approve. It cannot change later.",
        )
        self.order_fields(self.field_order)
