from django.urls import path

from apps.console.fleet import readiness, resources, versions

urlpatterns = [
    path("governance/versions/", versions.index, name="fleet-versions"),
    path("governance/versions.csv", versions.download, name="fleet-versions-csv"),
    path("governance/resources/", resources.index, name="fleet-resources"),
    path("governance/resources.csv", resources.download, name="fleet-resources-csv"),
    path("governance/readiness/", readiness.index, name="readiness"),
    path("governance/readiness.csv", readiness.download_stacks, name="readiness-csv"),
    path("governance/readiness-items.csv", readiness.download_items, name="readiness-items-csv"),
    path("stacks/<slug:slug>/readiness/", readiness.of_stack, name="stack-readiness"),
    path("stacks/<slug:slug>/readiness.csv", readiness.download_stack, name="stack-readiness-csv"),
]
