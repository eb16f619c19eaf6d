from django.urls import URLPattern, URLResolver, include, path

from apps.console.identity import issuer, stack
from apps.console.variables import sets
from apps.credentials.issuer import DISCOVERY_PATH, KEYS_PATH

one_set = [
    path("", sets.edit, name="admin-variable-set"),
    path("delete/", sets.delete, name="admin-variable-set-delete"),
    path("variables/new/", sets.edit_variable, name="admin-shared-variable-new"),
    path("variables/paste/", sets.paste_variables, name="admin-shared-variables-paste"),
    path(
        "variables/<int:shared_variable_id>/",
        sets.edit_variable,
        name="admin-shared-variable",
    ),
    path(
        "variables/<int:shared_variable_id>/delete/",
        sets.delete_variable,
        name="admin-shared-variable-delete",
    ),
]

issuer_keys = [
    path("new/", issuer.add, name="admin-issuer-key-add"),
    path("<slug:issuer_key_id>/activate/", issuer.activate, name="admin-issuer-key-activate"),
    path("<slug:issuer_key_id>/remove/", issuer.remove, name="admin-issuer-key-remove"),
]

urlpatterns: list[URLPattern | URLResolver] = [
    path(DISCOVERY_PATH, issuer.document, {"name": DISCOVERY_PATH}, name="issuer-discovery"),
    path(KEYS_PATH, issuer.document, {"name": KEYS_PATH}, name="issuer-keys"),
    path("stacks/<slug:slug>/settings/identity/", stack.settings, name="stack-cloud-identity"),
    path("admin/issuer/", issuer.index, name="admin-issuer"),
    path("admin/issuer/keys/", include(issuer_keys)),
    path("admin/variable-sets/", sets.index, name="admin-variable-sets"),
    path("admin/variable-sets/new/", sets.new, name="admin-variable-set-new"),
    path("admin/variable-sets/<int:variable_set_id>/", include(one_set)),
]
