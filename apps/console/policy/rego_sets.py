"""An organisation's own policies."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.files.uploadedfile import UploadedFile
from django.forms.models import model_to_dict
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from apps.accounts.models import Team
from apps.console.shared.editing import EditForm, editing
from apps.console.shared.forms import TextField, form_page, line, lines, posted
from apps.console.shared.guards import portal_admins_only
from apps.console.shared.requests import ConsoleRequest
from apps.core.errors import Invalid
from apps.policies.models import Level, RegoSet
from apps.policies.services import rego_set_delete, rego_set_save
from apps.stacks.models import Environment
from iacportal.tf.errors import TfError
from iacportal.tf.policy import rego

_EXAMPLE = """package main

deny contains {"msg": "Use a role, not an IAM user.", "address": change.address} if {
    some change in input.resource_changes
    change.type == "aws_iam_user"
    "create" in change.change.actions
}"""


class _FilesInput(forms.FileInput):
    allow_multiple_selected = True


class RegoSetForm(EditForm):
    name = forms.CharField(widget=line(), help_text="Lowercase. Its findings are named rego:NAME.")
    environments = forms.ModelMultipleChoiceField(
        Environment.objects.all(), required=False, widget=forms.CheckboxSelectMultiple
    )
    deny_level = forms.ChoiceField(
        label="A deny",
        choices=[(Level.BLOCK, "Blocks the plan"), (Level.REVIEW, "Needs review")],
        help_text="A warn is always a notice.",
    )
    team = forms.ModelChoiceField(
        Team.objects.all(),
        label="Its review needs one approver from",
        required=False,
        empty_label="Any team",
    )
    extra_approver = forms.BooleanField(label="Its review needs one more approver", required=False)
    uploads = forms.Field(
        label="Add or replace files",
        required=False,
        widget=_FilesInput({"accept": ",".join(rego.SUFFIXES)}),
        help_text="Rego, and JSON or YAML data: 1 MB in all.",
    )

    def __init__(self, *args: Any, stored: dict[str, str], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # A file that was removed meanwhile keeps its box, which may hold someone's work.
        sent = [key.removeprefix("file:") for key in self.data if key.startswith("file:")]
        self._file_fields = {f"file:{name}": name for name in [*stored, *sent] or ["policy.rego"]}
        for field, name in self._file_fields.items():
            text = stored.get(name, "")
            self.fields[field] = TextField(
                label=name,
                initial=text,
                required=False,
                strip=False,
                widget=lines(min(max(text.count("\n") + 2, 9), 30), "" if stored else _EXAMPLE),
                help_text="Empty it to remove the file." if stored else "Paste it, or add files.",
            )
            self.fields[field].widget.attrs["class"] = "font-monospace"

    def service_arguments(self) -> dict[str, Any]:
        data = dict(self.cleaned_data)
        files = {name: data.pop(field) for field, name in self._file_fields.items()}
        files |= _uploaded(data.pop("uploads") or [])
        return {**data, "files": {name: text for name, text in files.items() if text.strip()}}


def _uploaded(uploads: list["UploadedFile[bytes]"]) -> dict[str, str]:
    # One byte more than the limit is enough for the service to refuse it.
    try:
        return {
            str(each.name): rego.policy_text(str(each.name), each.read(rego.MAX_BYTES + 1))
            for each in uploads
        }
    except TfError as error:
        raise Invalid(str(error), field="uploads") from None


@portal_admins_only
@editing(RegoSet, "rego_set_id")
def edit(request: ConsoleRequest, rego_set_id: int | None = None) -> HttpResponse:
    row = None if rego_set_id is None else get_object_or_404(RegoSet, pk=rego_set_id)
    form = RegoSetForm(
        posted(request),
        request.FILES or None,
        stored=row.files if row else {},
        initial=model_to_dict(row, exclude=["files"]) if row else {},
    )
    if form.is_valid():
        with form.showing_refusals():
            actor = request.access.actor
            saved = rego_set_save(actor=actor, rego_set=row, **form.service_arguments())
            messages.success(request, f"Saved {saved}. Plan a stack to see its verdict.")
            return redirect("admin-policies")
    return form_page(request, "policy/rego_set.html", form, rego_set=row)


@require_POST
@portal_admins_only
def delete(request: ConsoleRequest, rego_set_id: int) -> HttpResponse:
    row = get_object_or_404(RegoSet, pk=rego_set_id)
    rego_set_delete(actor=request.access.actor, rego_set=row)
    messages.success(request, f"Deleted {row}.")
    return redirect("admin-policies")
