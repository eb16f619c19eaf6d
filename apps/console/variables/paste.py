"""The two forms of a paste: its text, and then its rows."""

from collections.abc import Iterator
from typing import Any

from django import forms

from apps.console.shared.forms import SECRET, VERBATIM, Form, TextField
from apps.stacks.services.variable_pastes import Row


class PasteForm(Form):
    syntax = forms.ChoiceField(
        label="Format",
        choices=[
            ("tfvars", ".tfvars or .tfvars.json: Terraform variables"),
            ("env", ".env: environment variables"),
        ],
    )
    text = TextField(strip=False, widget=forms.Textarea({**VERBATIM, **SECRET, "rows": 12}))


class RowsForm(Form):
    """A switch for each row that will be saved."""

    def __init__(self, rows: list[Row], data: Any = None) -> None:
        super().__init__(data)
        self.rows = rows
        for row in rows:
            if row.effect != "skip":
                switch = {"role": "switch", "aria-label": f"{row.name} is secret"}
                self.fields[switch_of(row)] = forms.BooleanField(
                    required=False, initial=bool(row.why_secret), widget=forms.CheckboxInput(switch)
                )

    @property
    def lines(self) -> Iterator[tuple[Row, forms.BoundField | None]]:
        for row in self.rows:
            yield row, None if row.effect == "skip" else self[switch_of(row)]

    @property
    def secret_by_name(self) -> dict[str, bool]:
        return {row.name: switch.data for row, switch in self.lines if switch is not None}


def switch_of(row: Row) -> str:
    return f"secret-{row.name}"
