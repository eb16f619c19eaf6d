from django.contrib.auth.decorators import login_not_required
from django.urls import URLPattern, include, path

from apps.console.api import api
from apps.states.views import state_backend

api_urls = api.urls
# The API checks its own tokens. Requiring a sign-in would redirect each call before it could.
for pattern in api_urls[0]:
    if isinstance(pattern, URLPattern):
        login_not_required(pattern.callback)

urlpatterns = [
    path("state/<slug:slug>", state_backend, name="state-backend"),
    path("api/v1/", api_urls),
    path("", include("apps.console.urls")),
]

handler400 = "apps.console.shared.errors.bad_request"
handler403 = "apps.console.shared.errors.forbidden"
handler404 = "apps.console.shared.errors.not_found"
handler500 = "apps.console.shared.errors.server_error"
