"""People and service accounts."""

from django import forms
from django.conf import settings
from django.contrib import messages
from django.db import transaction
from django.forms.models import model_to_dict
from django.http import HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from apps.accounts.models import ApiToken, Grant, Role, User
from apps.accounts.passwords import password_token_create
from apps.accounts.services import global_grant_create, user_create, user_update
from apps.accounts.tokens import token_revoke, tokens_of
from apps.approvals.confirming import unconfirmed_ids, who_confirms
from apps.console.people.account import TokenForm, ways_in
from apps.console.people.grants import grants_matching
from apps.console.people.token_scopes import NamedToken
from apps.console.shared.editing import EditForm, editing
from apps.console.shared.forms import Form, form_page, line, posted
from apps.console.shared.guards import portal_admins_only
from apps.console.shared.requests import ConsoleRequest
from apps.console.shared.shown_once import shown_once
from apps.console.shared.spreadsheet import csv_response, wants_csv
from apps.core.errors import Invalid


class ProfileForm(Form):
    username = forms.CharField(widget=line())
    full_name = forms.CharField(required=False)
    email = forms.EmailField(required=False, help_text="Matched against the authors of commits.")


class NewUserForm(ProfileForm):
    role = forms.TypedChoiceField(
        label="Role on the whole portal",
        choices=[("", "None"), *Role.choices],
        coerce=Role,
        required=False,
        help_text="Give narrower roles afterwards, on an environment or stack, or through a team.",
    )
    is_service = forms.BooleanField(
        label="Service account",
        required=False,
        help_text="For a pipeline or script. It uses API tokens only, and can never approve.",
    )


class UserForm(ProfileForm, EditForm):
    is_active = forms.BooleanField(
        label="Active",
        required=False,
        help_text="Deactivating ends their sessions and tokens for good, and their approvals of "
        "waiting plans stop counting. Their history stays.",
    )


@portal_admins_only
def index(request: ConsoleRequest) -> HttpResponseBase:
    users = User.objects.prefetch_related("teams").order_by("-is_active", "username")
    if wants_csv(request):
        header = ["user", "name", "email", "service account", "active", "last sign-in", "teams"]
        rows = (
            (u.username, u.full_name, u.email, u.is_service, u.is_active, u.last_login, _teams(u))
            for u in users
        )
        return csv_response("users", header, rows)
    return render(request, "people/users.html", {"users": users, "unconfirmed": unconfirmed_ids()})


@portal_admins_only
def new(request: ConsoleRequest) -> HttpResponse:
    form, actor = NewUserForm(posted(request)), request.access.actor
    if form.is_valid():
        role = form.cleaned_data.pop("role")
        with form.showing_refusals(), transaction.atomic():
            user = user_create(actor=actor, **form.cleaned_data)
            if role:
                global_grant_create(actor=actor, role=role, user=user)
            next_step = "Create its token" if user.is_service else "Make them a password link"
            messages.success(request, f"Added {user}. {next_step} next.")
            return redirect("admin-user", user.pk)
    return form_page(request, "people/user_new.html", form)


@portal_admins_only
@editing(User, "user_id")
def edit(request: ConsoleRequest, user_id: int) -> HttpResponse:
    user = get_object_or_404(User, pk=user_id)
    form = UserForm(posted(request), initial=model_to_dict(user))
    if form.is_valid():
        with form.showing_refusals():
            user = user_update(actor=request.access.actor, user=user, **form.cleaned_data)
            messages.success(request, f"Saved {user}.")
            return redirect("admin-users")
    return _user_page(request, user, profile_form=form)


@require_POST
@portal_admins_only
@shown_once("admin-user")
def password_link(request: ConsoleRequest, user_id: int) -> HttpResponse:
    user = get_object_or_404(User, pk=user_id)
    token = password_token_create(actor=request.access.actor, user=user)
    link = settings.PORTAL_URL + reverse("password-link", args=[user.pk, token])
    return _user_page(request, user, password_link=link)


@require_POST
@portal_admins_only
@shown_once("admin-user")
def create_token(request: ConsoleRequest, user_id: int) -> HttpResponse:
    user, form = get_object_or_404(User, pk=user_id), TokenForm(request.access, request.POST)
    if token := form.issue(user):
        return _user_page(request, user, new_token=token)
    return _user_page(request, user, token_form=form)


@require_POST
@portal_admins_only
def revoke_token(request: ConsoleRequest, user_id: int, token_id: int) -> HttpResponse:
    token = get_object_or_404(ApiToken, user=user_id, pk=token_id)
    token_revoke(actor=request.access.actor, token=token)
    messages.success(request, f"Revoked the token {token}.")
    return redirect("admin-user", user_id)


def _user_page(
    request: ConsoleRequest,
    user: User,
    *,
    profile_form: UserForm | None = None,
    token_form: TokenForm | None = None,
    **secrets: str,
) -> HttpResponse:
    profile_form = profile_form or UserForm(initial=model_to_dict(user))
    token_form = token_form or TokenForm(request.access)
    context = {
        "person": user,
        "ways": ways_in(user),
        "profile_form": profile_form,
        "token_form": token_form,
        "grants": grants_matching(Grant.held_by(user.pk)),
        "tokens": list(map(NamedToken, tokens_of(user))),
        "tokens_made": user.tokens_made.filter(revoked_at=None).select_related("user"),
        "who_confirms": who_confirms(user) if user.is_active and user.openings.exists() else "",
        "portal_url": settings.PORTAL_URL,
        **secrets,
    }
    status = Invalid.status if profile_form.errors or token_form.errors else 200
    return render(request, "people/user.html", context, status=status)


def _teams(user: User) -> str:
    return ", ".join(team.name for team in user.teams.all())
