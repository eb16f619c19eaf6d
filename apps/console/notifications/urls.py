from django.urls import URLPattern, URLResolver, include, path

from apps.console.notifications import account, channels

channel_pages = [
    path("", channels.edit, name="admin-channel"),
    path("test/", channels.send_test, name="admin-channel-test"),
    path("secret/", channels.rotate_secret, name="admin-channel-secret"),
    path("delete/", channels.delete, name="admin-channel-delete"),
    path("routes/", channels.add_route, name="admin-channel-route-add"),
    path(
        "routes/<int:channel_route_id>/remove/",
        channels.remove_route,
        name="admin-channel-route-remove",
    ),
]

admin_pages: list[URLPattern | URLResolver] = [
    path("", channels.index, name="admin-notifications"),
    path("channels/new/", channels.add, name="admin-channel-new"),
    path("channels/<int:channel_id>/", include(channel_pages)),
    path("deliveries/", channels.delivery_log, name="admin-deliveries"),
    path(
        "deliveries/<int:notification_id>/again/", channels.send_again, name="admin-delivery-again"
    ),
]

urlpatterns: list[URLPattern | URLResolver] = [
    path("admin/notifications/", include(admin_pages)),
    path("accounts/notifications/", account.preferences, name="account-notifications"),
    path("accounts/notifications/test/", account.send_test, name="account-notifications-test"),
]
