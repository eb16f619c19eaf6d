from django.urls import include, path

# Django tries them in order, and open run pages ask most often.
_FEATURES = """
runs review home stacks audit batches code dependencies discussion doctor drift environments fleet
githosts governance identity notifications operations people policy receipts repositories rollouts
signon state system variables verification
"""

urlpatterns = [path("", include(f"apps.console.{name}.urls")) for name in _FEATURES.split()]
