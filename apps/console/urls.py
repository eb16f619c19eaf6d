from django.urls import include, path

from apps.console.home import views as home

# Django tries them in order, and open run pages ask most often.
_FEATURES = """
runs review stacks audit batches dependencies doctor drift environments fleet githosts governance
identity notifications operations people policy receipts repositories signon state system variables
verification
"""

urlpatterns = [
    path("", home.home, name="home"),
    path("approvals/", home.approvals, name="approvals"),
    *(path("", include(f"apps.console.{name}.urls")) for name in _FEATURES.split()),
]
