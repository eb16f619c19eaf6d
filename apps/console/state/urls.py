from django.urls import path

from apps.console.state import views

urlpatterns = [
    path("stacks/<slug:slug>/state/", views.history, name="stack-state"),
    path("stacks/<slug:slug>/state/compare/", views.comparison, name="stack-state-comparison"),
    path("stacks/<slug:slug>/state/drill/", views.drill, name="stack-drill"),
]
