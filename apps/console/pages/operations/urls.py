from django.urls import path

from apps.console.pages.operations import views

urlpatterns = [
    path(
        "stacks/<slug:slug>/state/restore/<int:version_id>/",
        views.restore,
        name="stack-restore-version",
    ),
]
