"""Adding and removing comments.

The audit chain can never be rewritten, so it holds a hash of the text. The text stays in the
comment's row, where a secret can still be taken out of it.
"""

import re
import secrets
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from apps.accounts.models import Role
from apps.core.actor import Actor
from apps.core.errors import Forbidden, Invalid, NotFound
from apps.discussions.guessing import charge_for, comment_withhold, holds_secret
from apps.discussions.models import Comment
from apps.discussions.scrubbing import comment_scrubber, without_credentials
from apps.discussions.threads import comments_of
from apps.runs.models import Run
from apps.runs.transitions import run_lock, run_record
from apps.stacks.permissions import Access
from iacportal.tf.masking.scrubber import HIDDEN

ADDED = "comment.added"

_REPEAT_WITHIN = timedelta(minutes=1)


def comment_add(*, actor: Actor, run: Run, text: str, address: str = "") -> Comment:
    """The same comment twice in a row is one comment, so a double click or a retry is harmless."""
    access = Access(actor)
    access.require(Role.VIEWER, run.stack)
    assert actor.user_id is not None
    typed, address = _checked_text(text), _checked_address(run, address)
    # Before the lock is taken, since it reads the state.
    scrubber = comment_scrubber(run.stack)
    may_plan = access.can(Role.OPERATOR, run.stack)
    is_hit = not may_plan and holds_secret(scrubber, typed)
    text = HIDDEN if is_hit else without_credentials(scrubber.text(typed) if may_plan else typed)
    with transaction.atomic():
        charge = 0 if may_plan else charge_for(actor.user_id, typed)
        run = run_lock(run)
        since = timezone.now() - _REPEAT_WITHIN
        last = Comment.objects.filter(run=run, created_at__gte=since).last()
        said = (actor.user_id, address, text)
        if last and not is_hit and (last.author_id, last.address, last.text) == said:
            # Different guesses can be stored as the same text.
            if text != typed:
                Comment.objects.filter(pk=last.pk).update(charge=F("charge") + charge)
            return last
        comment = Comment.objects.create(
            run=run,
            author_id=actor.user_id,
            author_name=actor.name,
            address=address,
            text=text,
            salt=secrets.token_hex(16),
            charge=charge,
        )
        details = {"comment": comment.pk, "address": address, "hash": comment.text_hash}
        run_record(actor=actor, action=ADDED, run=run, details=details)
        if is_hit:
            comment_withhold(comment)
            comment.refresh_from_db()
    return comment


def may_remove(access: Access, run: Run, comment: Comment) -> bool:
    is_theirs = comment.author_id == access.actor.user_id and not comment.is_withheld
    return access.can(Role.VIEWER if is_theirs else Role.ADMIN, run.stack)


@transaction.atomic
def comment_remove(*, actor: Actor, run: Run, comment_id: int) -> None:
    """Only the text goes. The thread still shows that there was a comment, and who removed it."""
    access = Access(actor)
    access.require(Role.VIEWER, run.stack)
    run = run_lock(run)
    if (comment := comments_of(run).filter(pk=comment_id).first()) is None:
        raise NotFound(f"Run {run.pk} has no comment {comment_id}.")
    if not may_remove(access, run, comment):
        who = "an administrator" if comment.is_withheld else "its author or an administrator"
        raise Forbidden(f"Only {who} of {run.stack} can remove this comment.")
    if not comment.removed_by:
        # Removing a withheld one says that it has been dealt with, so its author may write again.
        charge = 0 if comment.is_withheld else F("charge")
        removed = {"text": "", "salt": "", "removed_by": actor.name, "charge": charge}
        Comment.objects.filter(pk=comment.pk).update(**removed)
        details = {"comment": comment.pk, "author": comment.author_name}
        run_record(actor=actor, action="comment.removed", run=comment.run, details=details)


def texts_fill_in(events_details: Iterable[dict[str, Any]]) -> None:
    """Give the details of `ADDED` events the text that their comments have now."""
    recorded = [each for each in events_details if isinstance(each.get("comment"), int)]
    comments = Comment.objects.in_bulk([details["comment"] for details in recorded])
    for details in recorded:
        recorded_hash = details.pop("hash", "")
        if (comment := comments.get(details["comment"])) is None:
            details["note"] = "The comment no longer exists."
            continue
        details.update(address=comment.address, text=comment.text)
        if comment.removed_by:
            details["note"] = f"{comment.removed_by} has removed the text."
        elif comment.text_hash != recorded_hash:
            details["note"] = "The text has changed since, as it does when a new secret is masked."


def _checked_text(text: str) -> str:
    text = re.sub(r"\r\n?", "\n", text).removeprefix("\ufeff").strip()
    if not text:
        raise Invalid("Write something first: the comment is empty.", field="text")
    if "\0" in text:
        raise Invalid("Text cannot hold a NUL character.", field="text")
    if len(text) > Comment.MAX_CHARACTERS:
        raise Invalid(
            f"A comment holds up to {Comment.MAX_CHARACTERS:,} characters, and this has "
            f"{len(text):,}. Shorten it, or send it in parts.",
            field="text",
        )
    return text


def _checked_address(run: Run, address: str) -> str:
    """People can still answer a comment on a resource that has left the plan."""
    if not (address := address.strip()):
        return ""
    known = (run.changes, run.findings, comments_of(run))
    if "\0" in address or not any(rows.filter(address=address).exists() for rows in known):
        raise Invalid(
            f"Run {run.pk} has no change at that address. Name one that its diff shows, or "
            "comment on the run as a whole.",
            field="address",
        )
    return address
