from django import forms
from django.contrib import messages
from django.db.models import Count, Q
from django.forms.models import model_to_dict
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from apps.accounts.models import Team, User
from apps.accounts.services import team_save
from apps.console.people.grants import grants_matching
from apps.console.shared.editing import EditForm, editing
from apps.console.shared.forms import form_page, posted
from apps.console.shared.guards import back_to_admin, portal_admins_only
from apps.console.shared.requests import ConsoleRequest


class MembersField(forms.ModelMultipleChoiceField[User]):
    widget = forms.CheckboxSelectMultiple

    def label_from_instance(self, user: User) -> str:
        note = user.full_name if user.is_active else "deactivated"
        return f"{user} ({note})" if note else str(user)


class TeamForm(EditForm):
    name = forms.CharField()
    members = MembersField(User.objects.all(), required=False)


@portal_admins_only
def index(request: ConsoleRequest) -> HttpResponse:
    teams = Team.objects.prefetch_related("members").annotate(owned=Count("stacks"))
    return render(request, "people/teams.html", {"teams": teams.order_by("name")})


@portal_admins_only
@editing(Team, "team_id")
def edit(request: ConsoleRequest, team_id: int | None = None) -> HttpResponse:
    team = None if team_id is None else get_object_or_404(Team, pk=team_id)
    form = TeamForm(posted(request), initial=model_to_dict(team) if team else {})
    if form.is_valid():
        with form.showing_refusals():
            saved = team_save(actor=request.access.actor, team=team, **form.cleaned_data)
            messages.success(request, f"Saved the team {saved}.")
            return back_to_admin(request, "admin-teams")
    grants = grants_matching(Q(team=team)) if team else []
    return form_page(request, "people/team.html", form, team=team, grants=grants)
