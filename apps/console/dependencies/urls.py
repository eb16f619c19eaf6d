from django.urls import path

from apps.console.dependencies import views

urlpatterns = [path("dependencies/", views.page, name="dependencies")]
