from django import template

from apps.console.discussion.thread import Post, card_key
from apps.plans.models import Change

register = template.Library()


@register.filter
def card_of(change: Change) -> str:
    return card_key(change.section, change.card)


@register.filter
def posts_at(by_card: dict[str, list[Post]], card: str) -> list[Post]:
    return by_card.get(card, [])
