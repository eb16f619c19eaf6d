from django.urls import path

from apps.console.environments import views

urlpatterns = [
    path("admin/environments/", views.index, name="admin-environments"),
    path("admin/environments/new/", views.edit, name="admin-environment-new"),
    path("admin/environments/<int:environment_id>/", views.edit, name="admin-environment"),
]
