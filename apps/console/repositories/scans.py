"""A scan's result, and adding its rows as stacks."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.db import transaction
from django.http import HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.template.defaultfilters import pluralize
from django_htmx.http import HttpResponseClientRefresh

from apps.console.repositories.scan_forms import ListingForm, RowForm, SharedForm
from apps.console.repositories.scan_sheet import TICKED, Line, Sheet
from apps.console.shared.forms import form_page, posted
from apps.console.shared.guards import portal_admins_only
from apps.console.shared.requests import ConsoleRequest
from apps.stacks.models import Environment, Scan
from apps.stacks.scanning.adding import (
    MAX_STACKS_AT_ONCE,
    stack_create_from_row,
    upstreams_set_from_rows,
)
from apps.stacks.scanning.stored import omissions_of
from apps.stacks.suggestions import Suggestion, suggestions_for
from iacportal.tf.diagnosis import diagnose

PAGE_SIZE = 50
_MOST_WARNINGS = 5


@portal_admins_only
def result(request: ConsoleRequest, scan_id: int) -> HttpResponse:
    scan = get_object_or_404(Scan.objects.select_related("repository"), pk=scan_id)
    if request.htmx and not scan.is_active:
        return HttpResponseClientRefresh()
    if scan.status != Scan.Status.FINISHED:
        template = "repositories/scan.html#waiting" if request.htmx else "repositories/scan.html"
        cause = diagnose([], scan.error, where="portal").cause if scan.error else ""
        return render(request, template, {"scan": scan, "cause": cause})
    data, suggestions = request.POST, suggestions_for(scan)
    environments = list(Environment.objects.all())
    sheet, form = Sheet(suggestions, data.dict()), SharedForm(posted(request))
    action, _, argument = data.get("do", "add").partition(":")
    refused = []
    if action == "add" and form.is_valid():
        chosen = [RowForm(line, environments, check=True) for line in _within_limit(sheet, form)]
        if chosen and _add_all(request, scan, suggestions, form, chosen):
            return redirect("stacks")
        refused = [row for row in chosen if row.errors]

    listing = {name: data.get(name, "") for name in ListingForm.base_fields}
    added = _edit(sheet, action, argument, data)
    if added or refused:
        listing |= {"words": "", "show": ""}
    lines = [line for line in sheet.lines if line.matches(listing["words"], listing["show"])]
    number = {"page": argument, "filter": "1"}.get(action, data.get("page", "1"))
    if added:
        number = str(lines.index(added) // PAGE_SIZE + 1)
    only_refused = bool(refused) and len(lines) > PAGE_SIZE
    if only_refused:
        lines = [row.line for row in refused[:PAGE_SIZE]]
    page = Paginator(lines, PAGE_SIZE).get_page(number)
    checked = {row.line.id: row for row in refused}
    rows = [checked.get(line.id) or RowForm(line, environments, check=False) for line in page]
    for row in rows:
        if row.line is added:
            row.fields["slug" if added.values["path"] else "path"].widget.attrs["autofocus"] = True
    omissions = omissions_of(scan)
    return form_page(
        request,
        "repositories/scan.html",
        form,
        scan=scan,
        sheet=sheet,
        listing=ListingForm(initial=listing),
        page=page,
        rows=rows,
        only_refused=only_refused,
        elsewhere=len(sheet.ticked) - sum(line.is_ticked for line in page),
        skipped=[each for each in omissions if each.kind == "folder"],
        not_carried=[each for each in omissions if each.kind == "setting"],
        has_environment=bool(environments),
    )


def _edit(sheet: Sheet, action: str, argument: str, data: QueryDict) -> Line | None:
    """Returns the row that it has added, if any."""
    if action == "copy":
        return sheet.add(like=argument)
    if action == "new":
        return sheet.add(path=argument)
    changes = {
        "tick": {"add": TICKED},
        "untick": {"add": ""},
        "move": {"environment": data.get("move_to", "")},
    }
    for line in sheet.lines if action in changes else ():
        is_listed = line.matches(data.get("words", ""), data.get("show", ""))
        if is_listed and (action == "untick" or not line.is_stack):
            line.values |= changes[action]
    return None


def _within_limit(sheet: Sheet, form: SharedForm) -> list[Line]:
    if not sheet.ticked:
        form.add_error(None, "Tick at least one row to add.")
    elif len(sheet.ticked) > MAX_STACKS_AT_ONCE:
        form.add_error(
            None,
            f"At most {MAX_STACKS_AT_ONCE:,} stacks are added at a time. Untick some rows, and "
            "open this scan again for the rest.",
        )
        return []
    return sheet.ticked


@transaction.atomic
def _add_all(
    request: ConsoleRequest,
    scan: Scan,
    suggestions: list[Suggestion],
    shared: SharedForm,
    rows: list[RowForm],
) -> bool:
    """All or nothing. Every row is tried, so that one reply shows every mistake."""
    actor, team = request.access.actor, shared.cleaned_data["owner_team"]
    added = []
    for row in rows:
        if row.is_valid():
            with row.showing_refusals():
                choice = row.choice(shared)
                stack = stack_create_from_row(
                    actor=actor, scan=scan, choice=choice, owner_team=team
                )
                added.append((choice, stack))
    if wrong := len(rows) - len(added):
        transaction.set_rollback(True)
        marked = f"the {wrong} marked rows" if wrong > 1 else "the marked row"
        shared.add_error(None, f"No stack was added. Correct or untick {marked}.")
        return False
    unlinked = upstreams_set_from_rows(actor=actor, suggestions=suggestions, added=added)
    messages.success(
        request,
        f"Added {len(added)} stack{pluralize(len(added))} from {scan.repository}. "
        "Open one to set its variables and make its first plan.",
    )
    if unlinked:
        more = len(unlinked) - _MOST_WARNINGS
        rest = [f"{more} more could not be linked either."] if more > 0 else []
        messages.warning(request, " ".join([*unlinked[:_MOST_WARNINGS], *rest]))
    return True
