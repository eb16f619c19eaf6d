from django.urls import URLPattern, URLResolver, include, path

from apps.console.dependencies import settings
from apps.console.environments import views as environments
from apps.console.people import account, roles, teams, users
from apps.console.policy import exemptions, levels, rego_sets
from apps.console.repositories import module_credentials, scans
from apps.console.repositories import views as repositories
from apps.console.signon import sign_in
from apps.console.stacks import settings as stacks
from apps.console.system import overview
from apps.console.system import views as system
from apps.console.variables import views as variables

accounts = [
    path("", account.account, name="account"),
    path("login/", sign_in.SignIn.as_view(), name="sign-in"),
    path("logout/", sign_in.SignOut.as_view(), name="sign-out"),
    path("setup/<str:token>/", sign_in.setup, name="setup"),
    path("password/", account.password, name="account-password"),
    path("password/<int:user_id>/<str:token>/", sign_in.password_link, name="password-link"),
    path("tokens/<int:token_id>/revoke/", account.revoke_token, name="account-token-revoke"),
]

admin_user = [
    path("", users.edit, name="admin-user"),
    path("password-link/", users.password_link, name="admin-user-password-link"),
    path("tokens/", users.create_token, name="admin-user-token-new"),
    path("tokens/<int:token_id>/revoke/", users.revoke_token, name="admin-user-token-revoke"),
]

admin: list[URLPattern | URLResolver] = [
    path("", overview.overview, name="admin"),
    path("system/", system.system, name="admin-system"),
    path("users/", users.index, name="admin-users"),
    path("users/new/", users.new, name="admin-user-new"),
    path("users/<int:user_id>/", include(admin_user)),
    path("teams/", teams.index, name="admin-teams"),
    path("teams/new/", teams.edit, name="admin-team-new"),
    path("teams/<int:team_id>/", teams.edit, name="admin-team"),
    path("roles/", roles.index, name="admin-roles"),
    path("roles/global/<int:grant_id>/revoke/", roles.revoke_global, name="admin-global-revoke"),
    path("roles/scoped/<int:grant_id>/revoke/", roles.revoke_scoped, name="admin-scoped-revoke"),
    path("environments/", environments.index, name="admin-environments"),
    path("environments/new/", environments.edit, name="admin-environment-new"),
    path("environments/<int:environment_id>/", environments.edit, name="admin-environment"),
    path("policy/", levels.index, name="admin-policies"),
    path("policy/environments/<int:environment_id>/", levels.edit, name="admin-policy"),
    path("policy/rego/new/", rego_sets.edit, name="admin-rego-set-new"),
    path("policy/rego/<int:rego_set_id>/", rego_sets.edit, name="admin-rego-set"),
    path("policy/rego/<int:rego_set_id>/delete/", rego_sets.delete, name="admin-rego-set-delete"),
    path("repositories/", repositories.index, name="admin-repositories"),
    path("repositories/new/", repositories.edit, name="admin-repository-new"),
    path("repositories/<int:repository_id>/", repositories.edit, name="admin-repository"),
    path("repositories/<int:repository_id>/scan/", repositories.scan, name="admin-repository-scan"),
    path("repositories/scans/<int:scan_id>/", scans.result, name="admin-scan"),
]

stack_settings = [
    path("", stacks.general, name="stack-settings"),
    path("archive/", stacks.archive, name="stack-archive"),
    path("restore/", stacks.restore, name="stack-restore"),
    path("variables/", variables.index, name="stack-variables"),
    path("variables/new/", variables.edit, name="stack-variable-new"),
    path("variables/paste/", variables.paste, name="stack-variables-paste"),
    path("variables/<int:variable_id>/", variables.edit, name="stack-variable"),
    path("variables/<int:variable_id>/delete/", variables.delete, name="stack-variable-delete"),
    path("credentials/", module_credentials.index, name="stack-credentials"),
    path(
        "credentials/<int:credential_id>/delete/",
        module_credentials.delete,
        name="stack-credential-delete",
    ),
    path("dependencies/", settings.index, name="stack-dependencies"),
    path(
        "dependencies/<slug:upstream_slug>/remove/",
        settings.remove,
        name="stack-dependency-remove",
    ),
    path(
        "dependencies/hidden/<int:upstream_id>/remove/",
        settings.remove_hidden,
        name="stack-hidden-dependency-remove",
    ),
    path("policy/", exemptions.index, name="stack-policy"),
    path("policy/exemptions/<int:exemption_id>/end/", exemptions.end, name="stack-exemption-end"),
    path("roles/", roles.on_stack, name="stack-roles"),
    path("roles/<int:grant_id>/revoke/", roles.revoke_on_stack, name="stack-role-revoke"),
]

urlpatterns = [
    path("accounts/", include(accounts)),
    path("admin/", include(admin)),
    path("stacks/new/", stacks.new, name="stack-new"),
    path("stacks/<slug:slug>/settings/", include(stack_settings)),
]
