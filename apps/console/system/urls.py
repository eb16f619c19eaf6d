from django.urls import path

from apps.console.system import health, overview, prometheus, views

urlpatterns = [
    path("healthz", health.healthz, name="healthz"),
    path("metrics", prometheus.metrics, name="metrics"),
    path("admin/", overview.overview, name="admin"),
    path("admin/system/", views.system, name="admin-system"),
]
