"""The comment `iacportal plan`, with which an operator previews a pull request again.

A delivery only notes the command. The next poll carries it out, once the host has said where the
head is. Everyone who can read the repository reads the replies, so they count stacks and name none.
"""

import re
from collections import Counter
from datetime import timedelta

from django.conf import settings
from django.urls import reverse
from django.utils import timezone

from apps.accounts.models import Role
from apps.core.actor import Actor
from apps.githosts.models import Connection, HostAccount, PlanCommand, PullRequest
from apps.githosts.payloads import NewComment
from apps.githosts.previews import Again, preview_again, report_due
from apps.githosts.services import check_request
from apps.stacks.permissions import Access
from iacportal.tf.review.markdown import code_span

COMMAND = "iacportal plan"

# After an outage, nobody is waiting for an older one.
_EXPIRY = timedelta(hours=1)
# In Markdown, a tab or four spaces begin a code block.
_FIRST_LINE = re.compile(r"(?:[^\S\r\n]*[\r\n])* {0,3}(\S[^\r\n]*)")
_LONGEST_NAME = 80
_UNKNOWN_ACCOUNT = (
    "Nothing was planned. Only an operator can ask for that, from an account that a portal "
    "administrator has linked to them by its ID. The portal says this once here."
)


def stacks_named(text: str) -> list[str] | None:
    """Empty for all of them. None if the comment does not begin with the command."""
    found = _FIRST_LINE.match(text.removeprefix("\ufeff"))
    words = found[1].lower().replace(",", " ").split() if found else []
    if words[:2] != COMMAND.split() or not all(map(str.isprintable, words)):
        return None
    return words[2:]


def command_note(connection: Connection, comment: NewComment) -> str:
    """Returns what became of it, for the host's log of deliveries."""
    if (names := stacks_named(comment.text)) is None:
        return f"The comment does not begin with “{COMMAND}”."
    if not connection.follows_requests:
        return "Previews of pull requests are turned off."
    commands, account_id = connection.plan_commands, str(comment.account_id)
    if is_known := _operator(connection, account_id) is not None:
        values = {"number": comment.number, "account_id": account_id, "stack_names": names}
        _, is_new = commands.get_or_create(comment_id=comment.id, defaults=values)
    elif is_new := not commands.filter(comment_id=comment.id).exists():
        _, is_new = commands.get_or_create(
            number=comment.number, account_id="", defaults={"comment_id": comment.id}
        )
    if is_new:
        check_request(connection)
    if not is_known:
        return f"No active operator is linked to the account ID {account_id}."
    return "The request will be planned again." if is_new else "This comment has been seen before."


def commands_waiting(connection: Connection) -> list[PlanCommand]:
    since = timezone.now() - _EXPIRY
    return list(connection.plan_commands.filter(is_done=False, received_at__gt=since))


def command_carry_out(command: PlanCommand) -> None:
    """The caller has asked the host about its pull requests since the command came."""
    requests = command.connection.pull_requests
    request = requests.filter(number=command.number, queue_branch="").first()
    # A host's API can lag behind its own webhook.
    if request is None or (request.is_open and not request.is_worked_out):
        return
    row = PlanCommand.objects.filter(pk=command.pk)
    if row.filter(is_done=False).update(is_done=True, stack_names=[]) and request.is_open:
        row.update(reply=_plan(command, request))
        report_due(request)


def _operator(connection: Connection, account_id: str) -> Actor | None:
    """A link by name alone does not count, since a name can change hands."""
    links = HostAccount.objects.filter(host=connection.host, account_id=account_id)
    link = links.exclude(account_id="").filter(user__is_active=True, user__is_service=False).first()
    if link is None or not Access(link.user.actor).can_anywhere(Role.OPERATOR):
        return None
    return link.user.actor


def _plan(command: PlanCommand, request: PullRequest) -> str:
    """Returns the reply."""
    if (actor := _operator(command.connection, command.account_id)) is None:
        return _UNKNOWN_ACCOUNT
    repository, names = command.connection.repository_id, command.stack_names
    stacks = request.stacks.filter(
        archived_at=None, repository=repository, branch=request.base_branch
    )
    affected = {stack.slug: stack for stack in stacks}
    if request.error and not affected:
        return f"Nothing was planned: this commit could not be read. {_portal_link('See why')}."
    if unknown := [name for name in names if name not in affected]:
        name = code_span(unknown[0][:_LONGEST_NAME])
        return f"Nothing was planned: {name} is not a stack that this request affects."
    if not affected:
        return "Nothing was planned: this request affects no stack."
    chosen = [stack for slug, stack in affected.items() if slug in names or not names]
    outcomes = Counter(preview_again(actor=actor, request=request, stack=each) for each in chosen)
    return _reply(outcomes, code_span(request.head_commit[:8]))


def _reply(outcomes: Counter[Again], commit: str) -> str:
    sentences = {
        Again.PLANNED: f"Planning {{}} again at {commit}. The preview comment gets the result.",
        Again.QUEUED: f"Already queued at {commit}: {{}}.",
        Again.NO_ROLE: "Left out {} on which you are not an operator.",
        Again.NOT_ALLOWED: f"Left out {{}}: a comment cannot allow a fork's code. Read {commit}, "
        f"then {_portal_link('allow it in the portal')}.",
    }
    return " ".join(
        sentence.replace("{}", f"{count:,} stack{'s' * (count != 1)}")
        for outcome, sentence in sentences.items()
        if (count := outcomes[outcome])
    )


def _portal_link(words: str) -> str:
    return f"[{words}]({settings.PORTAL_URL}{reverse('pull-requests')})"
