"""Masking tells an author that a text held a secret. This keeps that from answering guesses.

Whoever may plan can print any text in a preview and see it masked, so a limit on their comments
would protect nothing. Everyone else has a daily allowance. A comment of theirs that holds a secret
is withheld whole, uses the allowance up, and is reported, so that the secret gets replaced before
they can narrow it down.
"""

from datetime import timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from apps.accounts.models import User
from apps.core.actor import PORTAL
from apps.core.errors import Conflict
from apps.discussions.models import Comment
from apps.runs.transitions import run_record
from iacportal.tf.masking.scrubber import HIDDEN, Scrubber, is_everyday

WITHHELD = "comment.withheld"

# In characters, over all stacks, since a set of variables can serve many.
ALLOWANCE = 3 * Comment.MAX_CHARACTERS
_LEAST_CHARGE = 50
_PERIOD = timedelta(days=1)


class TooManyComments(Conflict):
    code = "too_many_comments"


def holds_secret(scrubber: Scrubber, text: str) -> bool:
    """Not an everyday word: people use those by chance, and hiding one would give it away."""
    return any(not is_everyday(text[start:end]) for start, end in scrubber.spans(text))


def charge_for(user_id: int, text: str) -> int:
    """It locks the author's row, so that parallel guesses all count."""
    User.objects.select_for_update(no_key=True).get(pk=user_id)
    charge = max(len(text), _LEAST_CHARGE)
    recent = Q(author=user_id, charge__gt=0, created_at__gt=timezone.now() - _PERIOD)
    left = ALLOWANCE - charge
    for comment in Comment.objects.filter(recent).defer("text").reverse():
        if (left := left - comment.charge) < 0:
            raise TooManyComments(_why_paused(comment))
    return charge


@transaction.atomic
def comment_withhold(comment: Comment) -> None:
    shown = Comment.objects.filter(pk=comment.pk, removed_by="", is_withheld=False)
    if shown.update(text=HIDDEN, is_withheld=True, charge=ALLOWANCE):
        details = {"comment": comment.pk, "author": comment.author_name}
        run_record(actor=PORTAL, action=WITHHELD, run=comment.run, details=details)


def _why_paused(comment: Comment) -> str:
    time = f"{timezone.localtime(comment.created_at + _PERIOD):%d %b, %H:%M %Z}"
    if comment.is_withheld:
        return (
            f"Your comment on run {comment.run_id} held a secret, and was withheld. You can "
            f"comment again after {time}, or once an administrator of that stack has removed it."
        )
    return (
        f"Where you may not plan, you can write {ALLOWANCE:,} characters of comments a day, so "
        f"that they cannot serve to guess secrets. Send this one after {time}."
    )
