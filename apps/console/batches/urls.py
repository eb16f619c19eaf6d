from django.urls import path

from apps.console.batches import views

urlpatterns = [path("runs/<int:run_id>/batch/", views.page, name="batch")]
