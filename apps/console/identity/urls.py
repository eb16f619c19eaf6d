from django.urls import URLPattern, URLResolver, include, path

from apps.console.identity import issuer, stack
from apps.credentials.issuer import DISCOVERY_PATH, KEYS_PATH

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
]
