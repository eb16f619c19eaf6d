from django.urls import include, path

from apps.console.variables import sets, views

stack_pages = [
    path("", views.index, name="stack-variables"),
    path("new/", views.edit, name="stack-variable-new"),
    path("paste/", views.paste, name="stack-variables-paste"),
    path("<int:variable_id>/", views.edit, name="stack-variable"),
    path("<int:variable_id>/delete/", views.delete, name="stack-variable-delete"),
]

set_pages = [
    path("", sets.edit, name="admin-variable-set"),
    path("delete/", sets.delete, name="admin-variable-set-delete"),
    path("variables/new/", sets.edit_variable, name="admin-shared-variable-new"),
    path("variables/paste/", sets.paste_variables, name="admin-shared-variables-paste"),
    path("variables/<int:shared_variable_id>/", sets.edit_variable, name="admin-shared-variable"),
    path(
        "variables/<int:shared_variable_id>/delete/",
        sets.delete_variable,
        name="admin-shared-variable-delete",
    ),
]

urlpatterns = [
    path("stacks/<slug:slug>/settings/variables/", include(stack_pages)),
    path("admin/variable-sets/", sets.index, name="admin-variable-sets"),
    path("admin/variable-sets/new/", sets.new, name="admin-variable-set-new"),
    path("admin/variable-sets/<int:variable_set_id>/", include(set_pages)),
]
