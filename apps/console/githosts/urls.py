from django.urls import include, path

from apps.console.githosts import pull_requests, webhook

urlpatterns = [
    path("webhooks/git/<int:connection_id>/", webhook.deliver, name="git-webhook"),
    path("pull-requests/", pull_requests.index, name="pull-requests"),
    path(
        "pull-requests/<int:pull_request_id>/allow/", pull_requests.allow, name="pull-request-allow"
    ),
    path("", include("apps.console.githosts.admin_urls")),
]
