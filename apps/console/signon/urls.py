from django.urls import path

from apps.console.signon import account, admin, confirmations, provider, second_step, sign_in

urlpatterns = [
    path("accounts/login/", sign_in.SignIn.as_view(), name="sign-in"),
    path("accounts/logout/", sign_in.SignOut.as_view(), name="sign-out"),
    path("accounts/setup/<str:token>/", sign_in.setup, name="setup"),
    path(
        "accounts/password/<int:user_id>/<str:token>/", sign_in.password_link, name="password-link"
    ),
    path("accounts/login/code/", second_step.enter_code, name="sign-in-code"),
    path("accounts/sign-on/", provider.start, name="sign-on"),
    path("accounts/sign-on/callback/", provider.callback, name="sign-on-callback"),
    path("accounts/sign-on/link/", account.link, name="account-link"),
    path("accounts/confirm/", account.confirm, name="account-confirm"),
    path("accounts/second-factor/", account.second_factor, name="account-second-factor"),
    path("approvals/accounts/", confirmations.index, name="confirmations"),
    path("approvals/accounts/<int:user_id>/confirm/", confirmations.confirm, name="user-confirm"),
    path("admin/sign-on/", admin.index, name="admin-sign-on"),
    path(
        "admin/sign-on/mappings/<int:group_mapping_id>/delete/",
        admin.delete_mapping,
        name="admin-group-mapping-delete",
    ),
    path(
        "admin/users/<int:user_id>/second-factor/reset/",
        admin.reset_second_factor,
        name="admin-user-second-factor-reset",
    ),
    path("admin/users/<int:user_id>/unlink/", admin.unlink, name="admin-user-unlink"),
]
