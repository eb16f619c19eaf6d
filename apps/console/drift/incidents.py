"""One incident: what changed, who owns it, and what people decided."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_http_methods, require_POST

from apps.accounts.models import Role, User
from apps.console.drift.triage import TriageForm, triage_as
from apps.console.shared.forms import form_page, posted
from apps.console.shared.requests import ConsoleRequest
from apps.core.errors import Invalid
from apps.drift.models import Incident
from apps.drift.selectors import incident_get
from apps.drift.services import incident_assign, incident_refresh
from apps.stacks.permissions import Access, people_with


@require_http_methods(["GET", "HEAD", "POST"])
def show(request: ConsoleRequest, incident_id: int) -> HttpResponse:
    find = incident_to_change if request.method == "POST" else incident_get
    incident = find(request.access, incident_id)
    form = TriageForm(posted(request), incident=incident)
    if form.is_valid():
        with form.showing_refusals():
            triage_as(actor=request.access.actor, incident=incident, **form.cleaned_data)
            return redirect("incident", incident_id)
    return form_page(
        request,
        "drift/incident.html",
        form,
        incident=incident,
        stack=incident.stack,
        people=people_with(Role.VIEWER, incident.stack),
        notes=incident.notes.reverse(),
        rules=incident.ignore_rules.all(),
    )


@require_POST
def assign(request: ConsoleRequest, incident_id: int) -> HttpResponse:
    incident = incident_to_change(request.access, incident_id)
    user = owner_named(incident, request.POST.get("owner"))
    incident = incident_assign(actor=request.access.actor, incident=incident, user=user)
    messages.success(request, f"{incident.owner_name or 'Nobody'} now owns this incident.")
    return redirect("incident", incident_id)


@require_POST
def refresh(request: ConsoleRequest, incident_id: int) -> HttpResponse:
    incident = incident_get(request.access, incident_id)
    return redirect("run", incident_refresh(actor=request.access.actor, incident=incident).pk)


def incident_to_change(access: Access, incident_id: int) -> Incident:
    """For refusing the person before judging what they sent."""
    incident = incident_get(access, incident_id)
    access.require(Role.OPERATOR, incident.stack)
    return incident


def owner_named(incident: Incident, username: str | None) -> User | None:
    if not username:
        return None
    people = {each.username: each for each in people_with(Role.VIEWER, incident.stack)}
    if username not in people:
        message = f"Nobody of that name has a role on {incident.stack}. Choose someone who has."
        raise Invalid(message, field="owner")
    return people[username]
