from django.urls import include, path

from apps.console.policy import exemptions, freezes, levels, rego_sets

freeze_pages = [
    path("", freezes.index, name="freezes"),
    path("once/", freezes.once, name="freeze-once"),
    path("recurring/", freezes.recurring, name="freeze-recurring"),
    path("<int:freeze_id>/lift/", freezes.lift, name="freeze-lift"),
]

admin_pages = [
    path("", levels.index, name="admin-policies"),
    path("environments/<int:environment_id>/", levels.edit, name="admin-policy"),
    path("rego/new/", rego_sets.edit, name="admin-rego-set-new"),
    path("rego/<int:rego_set_id>/", rego_sets.edit, name="admin-rego-set"),
    path("rego/<int:rego_set_id>/delete/", rego_sets.delete, name="admin-rego-set-delete"),
]

stack_pages = [
    path("", exemptions.index, name="stack-policy"),
    path("exemptions/<int:exemption_id>/end/", exemptions.end, name="stack-exemption-end"),
]

urlpatterns = [
    path("freezes/", include(freeze_pages)),
    path("admin/policy/", include(admin_pages)),
    path("stacks/<slug:slug>/settings/policy/", include(stack_pages)),
]
