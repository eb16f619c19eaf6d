from django.urls import include, path

from apps.console.home import views as home
from apps.console.signon import sign_in

# Django tries them in order, and open run pages ask most often.
_FEATURES = """
runs review stacks audit batches dependencies doctor drift environments fleet githosts governance
identity notifications operations people policy receipts repositories signon state system variables
verification
"""

urlpatterns = [
    path("", home.home, name="home"),
    path("approvals/", home.approvals, name="approvals"),
    path("accounts/login/", sign_in.SignIn.as_view(), name="sign-in"),
    path("accounts/logout/", sign_in.SignOut.as_view(), name="sign-out"),
    path("accounts/setup/<str:token>/", sign_in.setup, name="setup"),
    path(
        "accounts/password/<int:user_id>/<str:token>/", sign_in.password_link, name="password-link"
    ),
    *(path("", include(f"apps.console.{name}.urls")) for name in _FEATURES.split()),
]
