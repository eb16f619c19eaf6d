"""A run's discussion as one person sees it. Each part is read when it is first asked for."""

import zlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import msgspec
from django.utils.functional import cached_property

from apps.discussions import reviews
from apps.discussions.comments import may_remove
from apps.discussions.models import Comment, ReviewRequest
from apps.discussions.threads import comments_of, later_runs
from apps.plans.models import Change
from apps.runs.lifecycle import Status
from apps.runs.models import Run
from apps.stacks.permissions import Access

MOST_SHOWN = 100


@dataclass(frozen=True)
class Post:
    comment: Comment
    # It was written on an earlier attempt at the same change.
    is_carried: bool
    # The card of the diff that has its address, if any does.
    card: str
    has_left_plan: bool
    may_remove: bool


def card_key(section: str, card: int) -> str:
    return f"{section}-{card}"


def posts_of(access: Access, run: Run, comments: Iterable[Comment]) -> list[Post]:
    comments = list(comments)
    changes = run.changes.filter(address__in={each.address for each in comments if each.address})
    cards: dict[str, str] = {}
    for address, section, first in changes.values_list("address", "section", "card"):
        # An address that has drifted can also have a change, which is what people approve.
        if address not in cards or section != Change.Section.DRIFT:
            cards[address] = card_key(section, first)
    posts = []
    for comment in comments:
        is_carried, card = comment.run_id != run.pk, cards.get(comment.address, "")
        has_left = is_carried and bool(comment.address) and not card and run.summary is not None
        removable = not comment.removed_by and may_remove(access, run, comment)
        posts.append(Post(comment, is_carried, card, has_left, removable))
    return posts


class Discussion:
    def __init__(self, run: Run, access: Access) -> None:
        self.run, self._access = run, access
        # A run that was read with `MAY_HAVE_DISCUSSION` can spare every query here.
        self._is_silent = not getattr(run, "may_have_discussion", True)

    @cached_property
    def posts(self) -> list[Post]:
        """The latest, oldest first."""
        if self._is_silent:
            return []
        latest = list(comments_of(self.run).reverse()[:MOST_SHOWN])
        return posts_of(self._access, self.run, reversed(latest))

    @cached_property
    def total(self) -> int:
        return len(self.posts) if len(self.posts) < MOST_SHOWN else comments_of(self.run).count()

    @property
    def left_out(self) -> int:
        return self.total - len(self.posts)

    @cached_property
    def by_card(self) -> dict[str, list[Post]]:
        posts = defaultdict(list)
        for post in self.posts:
            posts[post.card].append(post)
        return posts

    @cached_property
    def goes_on_in(self) -> int | None:
        if not self.posts:
            return None
        return later_runs(self.run).values_list("pk", flat=True).first()

    @cached_property
    def open_requests(self) -> list[ReviewRequest]:
        if self._is_silent or self.run.status != Status.NEEDS_APPROVAL:
            return []
        return list(reviews.open_requests().filter(run=self.run).select_related("approver"))

    @property
    def asked_names(self) -> list[str]:
        return [each.approver.username for each in self.open_requests]

    @property
    def my_request(self) -> ReviewRequest | None:
        me = self._access.actor.user_id
        return next((each for each in self.open_requests if each.approver_id == me), None)

    @property
    def may_ask(self) -> bool:
        return self.run.status == Status.NEEDS_APPROVAL and reviews.may_ask(self._access, self.run)

    @property
    def checksum(self) -> int:
        """Of all that a poll would replace."""
        posts = [(p.comment.pk, p.comment.text, p.card, p.has_left_plan) for p in self.posts]
        return zlib.crc32(msgspec.json.encode([posts, self.asked_names, self.goes_on_in]))
