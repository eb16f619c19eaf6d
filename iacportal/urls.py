from django.urls import include, path

from apps.console.api import api
from apps.console.health import healthz
from apps.states.views import state_backend

urlpatterns = [
    path("healthz", healthz, name="healthz"),
    path("state/<slug:slug>", state_backend, name="state-backend"),
    path("api/v1/", api.urls),
    path("", include("apps.console.urls")),
    path("", include("apps.console.manage.urls")),
]

handler400 = "apps.console.errors.bad_request"
handler403 = "apps.console.errors.forbidden"
handler404 = "apps.console.errors.not_found"
handler500 = "apps.console.errors.server_error"
