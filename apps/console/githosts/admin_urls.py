from django.urls import path

from apps.console.githosts import admin_views as views

_ONE = "admin/git-hosts/<int:git_connection_id>/"

urlpatterns = [
    path("admin/git-hosts/", views.index, name="admin-git-hosts"),
    path("admin/git-hosts/new/", views.connect, name="admin-git-host-new"),
    path(_ONE, views.edit, name="admin-git-host"),
    path(f"{_ONE}secret/", views.replace_secret, name="admin-git-host-secret"),
    path(f"{_ONE}check/", views.check, name="admin-git-host-check"),
    path(f"{_ONE}disconnect/", views.disconnect, name="admin-git-host-disconnect"),
    path(
        "admin/git-hosts/accounts/<int:host_account_id>/unlink/",
        views.unlink,
        name="admin-git-account-unlink",
    ),
]
