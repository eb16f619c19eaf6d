from django.urls import path

from apps.console.verification import views

_PROBES = "stacks/<slug:slug>/settings/probes/"

urlpatterns = [
    path(_PROBES, views.index, name="stack-probes"),
    path(f"{_PROBES}run/", views.check, name="stack-probes-run"),
    path(f"{_PROBES}new/", views.edit, name="stack-probe-new"),
    path(f"{_PROBES}<int:probe_id>/", views.edit, name="stack-probe"),
    path(f"{_PROBES}<int:probe_id>/delete/", views.delete, name="stack-probe-delete"),
]
