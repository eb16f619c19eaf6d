"""Notifications without a scheduler."""

from apps.core.actor import SERVER_SHELL
from apps.notifications.channels import channel_create, route_add
from apps.notifications.loops import outbox_fill
from apps.notifications.models import Topic
from apps.notifications.sending import lane_empty, lanes_due


def routed(endpoint, kind="webhook", name="hook", events=Topic.values, **scope):
    channel = channel_create(actor=SERVER_SHELL, name=name, kind=kind, url=endpoint.url)
    route_add(actor=SERVER_SHELL, channel=channel, events=events, **scope)
    return channel


def deliver():
    outbox_fill()
    for lane in lanes_due():
        lane_empty(lane)


def heard(endpoint):
    return [(post.json["type"], post.json["data"]["outcome"]) for post in endpoint.posts]


def facts_of(post):
    return {fact["name"]: fact["value"] for fact in post.json["data"]["facts"]}
