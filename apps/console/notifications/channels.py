"""Channels, their routes and the delivery log, for administrators of the whole portal."""

from django.contrib import messages
from django.db.models import OuterRef, Subquery
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from apps.console.notifications.forms import ChannelForm, LogFilters, RouteForm
from apps.console.shared.editing import editing
from apps.console.shared.forms import form_page, posted
from apps.console.shared.guards import portal_admins_only
from apps.console.shared.paging import paged
from apps.console.shared.requests import ConsoleRequest
from apps.console.shared.shown_once import shown_once
from apps.core.errors import Invalid, NotFound
from apps.notifications import channels, deliveries, mail
from apps.notifications.deliveries import deliveries_matching, delivery_get, delivery_send_again
from apps.notifications.models import Channel, Delivery

_RECENT = 5


@require_safe
@portal_admins_only
def index(request: ConsoleRequest) -> HttpResponse:
    latest = Delivery.objects.filter(channel=OuterRef("pk"), attempts__gt=0).values("error")[:1]
    context = {
        "channels": channels.channels_with_routes().annotate(latest_error=Subquery(latest)),
        "kinds": Channel.Kind.choices,
        "mail_is_on": mail.is_configured(),
    }
    return render(request, "notifications/index.html", context)


@portal_admins_only
@shown_once("admin-notifications")
def add(request: ConsoleRequest) -> HttpResponse:
    kind = request.GET.get("kind", Channel.Kind.SLACK)
    if kind not in Channel.Kind.values:
        raise NotFound("There is no such kind of channel.")
    form = ChannelForm(posted(request), kind=kind)
    if form.is_valid():
        with form.showing_refusals():
            actor = request.access.actor
            channel = channels.channel_create(actor=actor, kind=kind, **form.cleaned_data)
            if channel.signing_secret:
                return _page(request, channel, new_secret=channel.signing_secret)
            return _back(request, channel, f"Added {channel}. Now give it a route.")
    return form_page(request, "notifications/new.html", form, kind=Channel.Kind(kind).label)


@portal_admins_only
@editing(Channel, "channel_id")
def edit(request: ConsoleRequest, channel_id: int) -> HttpResponse:
    channel = channels.channel_get(channel_id)
    form = ChannelForm(posted(request), kind=channel.kind, channel=channel)
    if form.is_valid():
        with form.showing_refusals():
            actor = request.access.actor
            channel = channels.channel_update(actor=actor, channel=channel, **form.cleaned_data)
            return _back(request, channel, f"Saved {channel}.")
    return _page(request, channel, form=form)


@require_POST
@portal_admins_only
def add_route(request: ConsoleRequest, channel_id: int) -> HttpResponse:
    channel, form = channels.channel_get(channel_id), RouteForm(request.POST)
    if form.is_valid():
        with form.showing_refusals():
            route = channels.route_add(
                actor=request.access.actor, channel=channel, **form.cleaned_data
            )
            return _back(request, channel, f"Added a route for {route}.")
    return _page(request, channel, route_form=form)


@require_POST
@portal_admins_only
def remove_route(request: ConsoleRequest, channel_id: int, channel_route_id: int) -> HttpResponse:
    channel = channels.channel_get(channel_id)
    channels.route_remove(actor=request.access.actor, channel=channel, route_id=channel_route_id)
    return _back(request, channel, "Removed the route.")


@require_POST
@portal_admins_only
def send_test(request: ConsoleRequest, channel_id: int) -> HttpResponse:
    channel = channels.channel_get(channel_id)
    deliveries.channel_send_test(actor=request.access.actor, channel=channel)
    return _back(request, channel, "A test is on its way. Its result appears under Deliveries.")


@require_POST
@portal_admins_only
@shown_once("admin-channel")
def rotate_secret(request: ConsoleRequest, channel_id: int) -> HttpResponse:
    channel = channels.channel_get(channel_id)
    channel = channels.channel_rotate_secret(actor=request.access.actor, channel=channel)
    return _page(request, channel, new_secret=channel.signing_secret)


@require_POST
@portal_admins_only
def delete(request: ConsoleRequest, channel_id: int) -> HttpResponse:
    channel = channels.channel_get(channel_id)
    channels.channel_delete(actor=request.access.actor, channel=channel)
    messages.success(request, f"Deleted {channel}.")
    return redirect("admin-notifications")


@require_safe
@portal_admins_only
def delivery_log(request: ConsoleRequest) -> HttpResponse:
    filters = LogFilters(request.GET)
    is_usable = filters.is_valid()
    rows = deliveries_matching(**filters.cleaned_data) if is_usable else Delivery.objects.none()
    context = {"filters": filters, "pager": paged(rows, request.GET)}
    return render(request, "notifications/log.html", context)


@require_POST
@portal_admins_only
def send_again(request: ConsoleRequest, notification_id: int) -> HttpResponse:
    again = delivery_send_again(actor=request.access.actor, delivery=delivery_get(notification_id))
    messages.success(request, f"It is on its way to {again.channel or again.user}.")
    return redirect(reverse("admin-deliveries", query=request.GET))


def _back(request: ConsoleRequest, channel: Channel, news: str) -> HttpResponse:
    messages.success(request, news)
    return redirect("admin-channel", channel.pk)


def _page(
    request: ConsoleRequest,
    channel: Channel,
    *,
    form: ChannelForm | None = None,
    route_form: RouteForm | None = None,
    new_secret: str = "",
) -> HttpResponse:
    form = form or ChannelForm(None, kind=channel.kind, channel=channel)
    route_form = route_form or RouteForm()
    context = {
        "channel": channel,
        "routes": channel.routes.select_related("team", "environment", "stack"),
        "deliveries": deliveries.deliveries_matching().filter(channel=channel)[:_RECENT],
        "why_not": deliveries.why_not_sendable(channel),
        "form": form,
        "route_form": route_form,
        "new_secret": new_secret,
    }
    status = Invalid.status if form.errors or route_form.errors else 200
    return render(request, "notifications/channel.html", context, status=status)
