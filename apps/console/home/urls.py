from django.urls import path

from apps.console.home import views

urlpatterns = [
    path("", views.home, name="home"),
    path("approvals/", views.approvals, name="approvals"),
]
