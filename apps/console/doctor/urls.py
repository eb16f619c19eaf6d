from django.urls import path

from apps.console.doctor import views

urlpatterns = [
    path("stacks/<slug:slug>/health/", views.health, name="stack-health"),
    path("stacks/<slug:slug>/examine/", views.examine, name="stack-examine"),
]
