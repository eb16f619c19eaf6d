from django.urls import include, path

from apps.console.githosts import admin, pull_requests, webhook

admin_pages = [
    path("", admin.index, name="admin-git-hosts"),
    path("new/", admin.connect, name="admin-git-host-new"),
    path("<int:git_connection_id>/", admin.edit, name="admin-git-host"),
    path("<int:git_connection_id>/secret/", admin.replace_secret, name="admin-git-host-secret"),
    path("<int:git_connection_id>/check/", admin.check, name="admin-git-host-check"),
    path("<int:git_connection_id>/disconnect/", admin.disconnect, name="admin-git-host-disconnect"),
    path("accounts/<int:host_account_id>/unlink/", admin.unlink, name="admin-git-account-unlink"),
]

urlpatterns = [
    path("webhooks/git/<int:connection_id>/", webhook.deliver, name="git-webhook"),
    path("pull-requests/", pull_requests.index, name="pull-requests"),
    path(
        "pull-requests/<int:pull_request_id>/allow/", pull_requests.allow, name="pull-request-allow"
    ),
    path("admin/git-hosts/", include(admin_pages)),
]
