from django.urls import path

from apps.console.code import views

urlpatterns = [
    path("runs/<int:run_id>/code/", views.page, name="run-code"),
    path("runs/<int:run_id>/code/card/", views.card, name="run-code-card"),
]
