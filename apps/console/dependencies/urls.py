from django.urls import include, path

from apps.console.dependencies import settings, views

stack_pages = [
    path("", settings.index, name="stack-dependencies"),
    path("<slug:upstream_slug>/remove/", settings.remove, name="stack-dependency-remove"),
    path(
        "hidden/<int:upstream_id>/remove/",
        settings.remove_hidden,
        name="stack-hidden-dependency-remove",
    ),
]

urlpatterns = [
    path("dependencies/", views.page, name="dependencies"),
    path("stacks/<slug:slug>/settings/dependencies/", include(stack_pages)),
]
