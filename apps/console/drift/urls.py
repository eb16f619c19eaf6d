from django.urls import path

from apps.console.drift import fleet, incidents, schedules, stack

urlpatterns = [
    path("drift/", fleet.index, name="drift"),
    path("drift/incidents/<int:incident_id>/", incidents.show, name="incident"),
    path("drift/incidents/<int:incident_id>/owner/", incidents.assign, name="incident-assign"),
    path("drift/incidents/<int:incident_id>/refresh/", incidents.refresh, name="incident-refresh"),
    path("drift/ignore-rules/<int:ignore_rule_id>/end/", stack.end_rule, name="ignore-rule-end"),
    path(
        "drift/environments/<slug:environment_slug>/",
        schedules.of_environment,
        name="environment-drift-settings",
    ),
    path("stacks/<slug:slug>/drift/", stack.tab, name="stack-drift"),
    path("stacks/<slug:slug>/drift/check/", stack.check, name="stack-drift-check"),
    path("stacks/<slug:slug>/settings/drift/", schedules.of_stack, name="stack-drift-settings"),
]
