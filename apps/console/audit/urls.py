from django.urls import path

from apps.console.audit import views

urlpatterns = [
    path("audit/", views.index, name="audit"),
    path("audit/events.csv", views.table, name="audit-csv"),
    path("audit/checkpoint/", views.checkpoint, name="audit-checkpoint"),
    path("audit/key/", views.signing_key, name="signing-key"),
]
