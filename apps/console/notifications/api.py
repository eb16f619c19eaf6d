from datetime import datetime

from django.http import HttpResponse
from ninja import Field, Query, Schema, Status

from apps.accounts.permissions import require_portal_admin
from apps.console.shared.api.auth import ApiRequest, caller
from apps.console.shared.api.lookups import administered, environment_named, team_named
from apps.console.shared.api.paging import Paging
from apps.console.shared.api.schemas import Body, Router
from apps.notifications import audience, channels, deliveries
from apps.notifications.models import Channel, Delivery, Route, Topic

router = Router()


class ChannelIn(Body):
    name: str
    kind: Channel.Kind = Channel.Kind.SLACK
    url: str = Field("", description="For every kind but `email`. Write-only")
    address: str = Field("", description="For `email`")


class ChannelPatch(Body):
    name: str | None = None
    url: str | None = None
    address: str | None = None
    enabled: bool | None = None


class ChannelRouteIn(Body):
    events: list[Topic]
    team: str | None = Field(None, description="The team that owns the stack")
    environment: str | None = None
    stack: str | None = None


class ChannelRouteOut(Schema):
    id: int
    events: list[Topic] = Field(alias="topics")
    team: str | None = Field(None, alias="team.name")
    environment: str | None = Field(None, alias="environment.slug")
    stack: str | None = Field(None, alias="stack.slug")


class ChannelOut(Schema):
    id: int
    name: str
    kind: Channel.Kind
    destination: str = Field(description="The URL's host, or the e-mail address")
    enabled: bool
    routes: list[ChannelRouteOut]


class ChannelWithSecretOut(ChannelOut):
    signing_secret: str = Field(description="Of a signed webhook. It is not shown again")


class DeliveriesQuery(Paging):
    channel: str = Field("", description="A channel's name")
    user: str = ""
    stack: str = ""
    event: str = ""
    status: Delivery.Status | None = None


class NotificationDeliveryOut(Schema):
    id: int
    event: str = Field(alias="notice.topic")
    title: str = Field(alias="notice.message.title")
    stack: str | None = Field(None, alias="notice.message.stack")
    channel: str | None = Field(None, alias="channel.name")
    user: str | None = Field(None, alias="user.username")
    status: Delivery.Status
    attempts: int
    error: str
    created_at: datetime
    attempted_at: datetime | None
    next_attempt_at: datetime | None


class NotificationPreferences(Body):
    events: list[Topic] = Field(description="Those that are sent. The rest are opted out of")


_CHANNEL = "/notifications/channels/{channel_id}"


@router.get("/notifications/channels", response=list[ChannelOut])
def list_channels(
    request: ApiRequest, response: HttpResponse, query: Query[Paging]
) -> list[Channel]:
    require_portal_admin(request.auth.actor)
    return query.cut(channels.channels_with_routes(), request, response)


@router.post("/notifications/channels", response={201: ChannelWithSecretOut})
def create_channel(request: ApiRequest, body: ChannelIn) -> Status[Channel]:
    require_portal_admin(request.auth.actor)
    return Status(201, channels.channel_create(actor=request.auth.actor, **body.given()))


@router.get(_CHANNEL, response=ChannelOut)
def get_channel(request: ApiRequest, channel_id: int) -> Channel:
    return administered(request, Channel.objects.all(), pk=channel_id)


@router.patch(_CHANNEL, response=ChannelOut)
def change_channel(request: ApiRequest, channel_id: int, body: ChannelPatch) -> Channel:
    channel = get_channel(request, channel_id)
    return channels.channel_update(actor=request.auth.actor, channel=channel, **body.given())


@router.delete(_CHANNEL, response={204: None})
def delete_channel(request: ApiRequest, channel_id: int) -> Status[None]:
    """Its routes and its deliveries go with it."""
    channels.channel_delete(actor=request.auth.actor, channel=get_channel(request, channel_id))
    return Status(204, None)


@router.post(f"{_CHANNEL}/secret", response=ChannelWithSecretOut)
def replace_channel_secret(request: ApiRequest, channel_id: int) -> Channel:
    """For 24 hours, messages are signed with the old secret too."""
    channel = get_channel(request, channel_id)
    return channels.channel_rotate_secret(actor=request.auth.actor, channel=channel)


@router.post(f"{_CHANNEL}/test", response={202: NotificationDeliveryOut})
def send_channel_test(request: ApiRequest, channel_id: int) -> Status[Delivery]:
    channel = get_channel(request, channel_id)
    return Status(202, deliveries.channel_send_test(actor=request.auth.actor, channel=channel))


@router.post(f"{_CHANNEL}/routes", response={201: ChannelRouteOut})
def add_channel_route(request: ApiRequest, channel_id: int, body: ChannelRouteIn) -> Status[Route]:
    channel = get_channel(request, channel_id)
    route = channels.route_add(
        actor=request.auth.actor,
        channel=channel,
        events=body.events,
        team=team_named(body.team, field="team"),
        environment=None if body.environment is None else environment_named(body.environment),
        stack=None if body.stack is None else request.auth.stack(body.stack),
    )
    return Status(201, route)


@router.delete(f"{_CHANNEL}/routes/{{channel_route_id}}", response={204: None})
def remove_channel_route(
    request: ApiRequest, channel_id: int, channel_route_id: int
) -> Status[None]:
    channel = get_channel(request, channel_id)
    channels.route_remove(actor=request.auth.actor, channel=channel, route_id=channel_route_id)
    return Status(204, None)


@router.get("/notifications/deliveries", response=list[NotificationDeliveryOut])
def list_notification_deliveries(
    request: ApiRequest, response: HttpResponse, query: Query[DeliveriesQuery]
) -> list[Delivery]:
    """Newest first."""
    require_portal_admin(request.auth.actor)
    filters = query.model_dump(exclude={"page", "per_page"})
    return query.cut(deliveries.deliveries_matching(**filters), request, response)


@router.get("/notifications/deliveries/{notification_id}", response=NotificationDeliveryOut)
def get_notification_delivery(request: ApiRequest, notification_id: int) -> Delivery:
    return administered(request, deliveries.deliveries_matching(), pk=notification_id)


@router.post(
    "/notifications/deliveries/{notification_id}/again", response={202: NotificationDeliveryOut}
)
def send_notification_again(request: ApiRequest, notification_id: int) -> Status[Delivery]:
    delivery = get_notification_delivery(request, notification_id)
    return Status(202, deliveries.delivery_send_again(actor=request.auth.actor, delivery=delivery))


@router.get("/notifications/preferences", response=NotificationPreferences)
def get_notification_preferences(request: ApiRequest) -> dict[str, list[str]]:
    """The caller's own e-mail."""
    return {"events": audience.topics_wanted(caller(request))}


@router.put("/notifications/preferences", response=NotificationPreferences)
def set_notification_preferences(
    request: ApiRequest, body: NotificationPreferences
) -> dict[str, list[str]]:
    audience.preferences_set(actor=request.auth.actor, events=body.events)
    return get_notification_preferences(request)


@router.post("/notifications/preferences/test", response={202: NotificationDeliveryOut})
def send_own_test(request: ApiRequest) -> Status[Delivery]:
    return Status(202, deliveries.user_send_test(actor=request.auth.actor))
