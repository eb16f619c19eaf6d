from django.urls import path

from apps.console.system import prometheus, views

urlpatterns = [
    path("healthz", views.healthz, name="healthz"),
    path("metrics", prometheus.metrics, name="metrics"),
    path("admin/", views.overview, name="admin"),
    path("admin/system/", views.system, name="admin-system"),
]
