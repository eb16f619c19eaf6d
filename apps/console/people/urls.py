from django.urls import URLPattern, URLResolver, include, path

from apps.console.people import account, roles, teams, users

account_pages = [
    path("", account.account, name="account"),
    path("password/", account.password, name="account-password"),
    path("tokens/<int:token_id>/revoke/", account.revoke_token, name="account-token-revoke"),
]

user_pages = [
    path("", users.edit, name="admin-user"),
    path("password-link/", users.password_link, name="admin-user-password-link"),
    path("tokens/", users.create_token, name="admin-user-token-new"),
    path("tokens/<int:token_id>/revoke/", users.revoke_token, name="admin-user-token-revoke"),
]

admin_pages: list[URLPattern | URLResolver] = [
    path("users/", users.index, name="admin-users"),
    path("users/new/", users.new, name="admin-user-new"),
    path("users/<int:user_id>/", include(user_pages)),
    path("teams/", teams.index, name="admin-teams"),
    path("teams/new/", teams.edit, name="admin-team-new"),
    path("teams/<int:team_id>/", teams.edit, name="admin-team"),
    path("roles/", roles.index, name="admin-roles"),
    path("roles/global/<int:grant_id>/revoke/", roles.revoke_global, name="admin-global-revoke"),
    path("roles/scoped/<int:grant_id>/revoke/", roles.revoke_scoped, name="admin-scoped-revoke"),
]

stack_pages = [
    path("", roles.on_stack, name="stack-roles"),
    path("<int:grant_id>/revoke/", roles.revoke_on_stack, name="stack-role-revoke"),
]

urlpatterns = [
    path("accounts/", include(account_pages)),
    path("admin/", include(admin_pages)),
    path("stacks/<slug:slug>/settings/roles/", include(stack_pages)),
]
