from django.urls import path, re_path

from apps.console.pages import stacks

urlpatterns = [
    path("", stacks.inventory, name="home"),
    path("approvals/", stacks.inventory, name="approvals"),
    path("stacks/", stacks.inventory, name="stacks"),
    re_path(r"^stacks/(?!new/)(?P<slug>[-\w]+)/$", stacks.overview, name="stack"),
    path("stacks/<slug:slug>/runs/", stacks.overview, name="stack-runs"),
    path("stacks/<slug:slug>/resources/", stacks.overview, name="stack-resources"),
]
