"""Every form either guards against newer changes, or is listed here as editing nothing."""

from django import forms
from django.urls import resolve, reverse

from apps.audit.models import Event
from apps.console.shared.action_forms import ActionForm
from apps.console.shared.editing import EditForm
from tests.console.test_permissions import PUBLIC, World, routes
from tests.support.html_forms import form_in
from tests.support.runs import as_user

# They add something, ask for an action, or filter a list. So does every `ActionForm`.
NOT_EDITS = """
AccountForm ChangePasswordForm CodeForm CredentialForm ExemptionForm Filters FreezeForm GrantForm
LogFilters MappingForm ModuleCredentialForm NewAuthenticatorForm NewPasswordForm NewUserForm
HostsForm OnceForm PasteForm PortalGrantForm ProfileForm ProofForm ReadinessFilters RecurringForm
ResourceFilters RouteForm RowForm RowsForm RunKindForm ScanForm ScopeFilters SearchForm SecretForm
SetupForm SharedForm SignInForm TokenForm TriageForm UpstreamForm VersionFilters ListingForm
PollQuery
"""

# Each page that edits something, and a change that someone else makes there meanwhile.
EDITS = {
    "account-notifications": {"events": ["decided"]},
    "admin-channel": {"enabled": []},
    "admin-environment": {"required_approvals": "3"},
    "admin-git-host": {"poll_seconds": "77", "api_token": "made-up-token"},
    "admin-policy": {"tflint-level": "block"},
    "admin-rego-set": {"deny_level": "review"},
    "admin-repository": {"name": "renamed"},
    "admin-team": {"name": "Renamed"},
    "admin-user": {"is_active": []},
    "admin-variable-set": {"priority": "7"},
    "admin-shared-variable": {"value": "newer"},
    "environment-drift-settings": {"when": ["own"], "cron": "0 6 * * *"},
    "stack-cloud-identity": {"duration_minutes": "90"},
    "stack-drift-settings": {"when": ["off"]},
    "stack-probe": {"retries": "9"},
    "stack-settings": {"var_files": "prod.tfvars"},
    "stack-variable": {"value": "made-up-secret", "secret": ["on"]},
}


def descendants(base):
    return {each for child in base.__subclasses__() for each in (child, *descendants(child))}


def paths_in(world):
    return {
        name: reverse(name, kwargs={each: world.arguments[each] for each in arguments})
        for name, arguments in routes()
        if name not in PUBLIC
    }


def test_every_form_is_an_edit_form_or_edits_nothing():
    assert list(routes())  # This imports every page.
    others = descendants(forms.Form) - descendants(EditForm) - descendants(ActionForm)
    names = {each.__name__ for each in others if each.__module__.startswith("apps.")}
    assert names - {"Form", "EditForm", "ActionForm", "FilterForm"} == set(NOT_EDITS.split())


def test_every_page_that_edits_takes_its_lock_and_is_tried_below(cast, stack):
    browser, paths = as_user(cast.admin), paths_in(World(cast, stack))
    editing = {
        name
        for name, path in paths.items()
        if not name.endswith("-new")
        and 'name="opened_with"' in getattr(browser.get(path), "text", "")
    }
    assert editing == set(EDITS)
    assert [name for name in EDITS if not hasattr(resolve(paths[name]).func, "locks")] == []


def test_no_page_undoes_a_newer_change_even_when_saved_again(cast, stack):
    browser, paths = as_user(cast.admin), paths_in(World(cast, stack))

    def shown(page):
        return form_in(page, having="opened_with")

    def values(form):
        return form | {"opened_with": "", "csrfmiddlewaretoken": ""}

    for name, change in EDITS.items():
        path = paths[name]
        earlier = shown(browser.get(path))
        assert browser.post(path, earlier | change).status_code < 400, name
        newer, last = shown(browser.get(path)), Event.objects.last()
        assert values(newer) != values(earlier), name

        refusal = browser.post(path, earlier)
        assert "this changed after you opened the form" in refusal.text, name
        assert "made-up" not in refusal.text, name
        assert (refusal.status_code, Event.objects.last()) == (422, last), name
        assert browser.post(path, shown(refusal)).status_code == 302, name
        assert values(shown(browser.get(path))) == values(newer), name
