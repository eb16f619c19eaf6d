from urllib.parse import urlsplit

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Q

from apps.accounts.models import User
from apps.core.fields import EncryptedTextField
from apps.runs.models import Run
from apps.stacks.models import Repository, Stack
from iacportal import git


class Connection(models.Model):
    """How the portal learns of a repository's changes, and reports back.

    Webhooks, workers and administrators write different columns at the same time, so always save
    with `update_fields`.
    """

    class Kind(models.TextChoices):
        GITHUB = "github", "GitHub"
        GITLAB = "gitlab", "GitLab"
        GITEA = "gitea", "Gitea"
        FORGEJO = "forgejo", "Forgejo"
        OTHER = "other", "Another git server"

    repository = models.OneToOneField(Repository, models.CASCADE, related_name="connection")
    kind = models.CharField(max_length=10, choices=Kind)
    api_url = models.CharField("API address", max_length=500, blank=True)
    project = models.CharField(max_length=300, blank=True)
    api_token = EncryptedTextField("API token", blank=True)
    # A GitHub App, in place of the token.
    app_id = models.CharField("app ID", max_length=40, blank=True)
    app_private_key = EncryptedTextField("app's private key", blank=True)
    webhook_secret = EncryptedTextField(blank=True)
    poll_seconds = models.PositiveIntegerField(
        null=True, blank=True, validators=[MinValueValidator(10), MaxValueValidator(86400)]
    )
    plans_pushes = models.BooleanField(default=True)
    previews_requests = models.BooleanField(default=True)

    last_delivery_at = models.DateTimeField(null=True, blank=True)
    # Of any comment. It shows that the webhook has that event.
    last_comment_at = models.DateTimeField(null=True, blank=True)
    last_checked_at = models.DateTimeField(null=True, blank=True)
    error = models.TextField(blank=True)
    report_error = models.TextField(blank=True)

    # When to look next, apart from polling.
    check_due_at = models.DateTimeField(null=True, blank=True)
    check_sent_at = models.DateTimeField(null=True, blank=True)
    # A worker is looking, and renews this while it does.
    check_lease_until = models.DateTimeField(null=True, blank=True)
    failed_checks = models.PositiveIntegerField(default=0)
    # The host's API has asked to be left alone until then.
    api_paused_until = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"connection of {self.repository}"

    @property
    def host(self) -> str:
        """Where its accounts live, such as github.com."""
        host = urlsplit(self.api_url).netloc.lower()
        return host.removeprefix("api.") if self.kind == self.Kind.GITHUB else host

    @property
    def follows_requests(self) -> bool:
        return self.previews_requests and self.kind != self.Kind.OTHER

    @property
    def app_clones(self) -> bool:
        """The repository's own credential comes first, and a token goes to no other host."""
        repository = self.repository
        is_on_host = git.url_host(repository.url) == self.host.removesuffix(":443")
        return bool(self.app_id) and is_on_host and not repository.access


class HostAccount(models.Model):
    """An administrator's word that an account on a git host belongs to a user."""

    # As in `Connection.host`.
    host = models.CharField(max_length=255)
    login = models.CharField(max_length=255)
    # A login can be given up and taken by someone else. Where there is an ID, it alone counts.
    account_id = models.CharField("account ID", max_length=40, blank=True)
    user = models.ForeignKey(User, models.CASCADE, related_name="host_accounts")
    # The IDs of those whose word it is. They might have named their own account on the host.
    linked_by = models.JSONField(default=list, blank=True)

    class Meta:
        ordering = ["host", "login"]
        constraints = [
            models.UniqueConstraint(fields=["host", "login"], name="host_login_unique"),
            models.UniqueConstraint(
                fields=["host", "account_id"],
                condition=~Q(account_id=""),
                name="host_account_unique",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.login} on {self.host}"


class Push(models.Model):
    """A signed delivery's word on who moved a branch. Git alone says where the branch is."""

    connection = models.ForeignKey(Connection, models.CASCADE, related_name="pushes")
    branch = models.CharField(max_length=255)
    before = models.CharField(max_length=64)
    after = models.CharField(max_length=64)
    login = models.CharField(max_length=255)
    account_id = models.CharField(max_length=40)
    received_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            # After a rewind, someone else can make the same move. That is no repeated delivery.
            models.UniqueConstraint(
                fields=["connection", "branch", "after", "before", "account_id"],
                name="push_by_account_unique",
            )
        ]

    def __str__(self) -> str:
        return f"push of {self.after[:7]} to {self.branch}"


class Position(models.Model):
    """The commit of its tracked branch up to which pushes have been dealt with for a stack."""

    connection = models.ForeignKey(Connection, models.CASCADE, related_name="positions")
    stack = models.ForeignKey(Stack, models.CASCADE, related_name="+")
    branch = models.CharField(max_length=200)
    commit = models.CharField(max_length=64)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["connection", "stack"], name="position_unique")
        ]

    def __str__(self) -> str:
        return f"{self.stack} at {self.commit[:7]}"


class PushedRun(models.Model):
    """A plan that was made because its branch moved from `before` to `after`."""

    run = models.OneToOneField(Run, models.CASCADE, related_name="pushed")
    branch = models.CharField(max_length=200)
    before = models.CharField(max_length=64)
    after = models.CharField(max_length=64)
    # Empty until a delivery says who it was.
    pusher = models.CharField(max_length=255, blank=True)

    def __str__(self) -> str:
        return f"push behind {self.run}"


class PullRequest(models.Model):
    """Or, with a `queue_branch`, the commit that GitHub's merge queue has made for one."""

    connection = models.ForeignKey(Connection, models.CASCADE, related_name="pull_requests")
    number = models.PositiveIntegerField()
    title = models.CharField(max_length=300)
    url = models.CharField(max_length=1000, blank=True)
    author = models.CharField(max_length=255, blank=True)
    author_id = models.CharField(max_length=40, blank=True)
    base_branch = models.CharField(max_length=255)
    head_commit = models.CharField(max_length=64)
    head_ref = models.CharField(max_length=255, blank=True)
    queue_branch = models.CharField(max_length=255, blank=True)
    # Of a queue entry: the head that its pull request had when the entry was first seen.
    queued_commit = models.CharField(max_length=64, blank=True)
    # Of a queue entry: whether its commit holds any fork's code.
    is_from_fork = models.BooleanField(default=False)
    is_open = models.BooleanField(default=True)
    # Of a fork: the commit that has been allowed for every one of `stacks`.
    allowed_commit = models.CharField(max_length=64, blank=True)
    # The commit for which `stacks` was last worked out, and what went wrong in doing so.
    previewed_commit = models.CharField(max_length=64, blank=True)
    error = models.TextField(blank=True)
    stacks = models.ManyToManyField(Stack, blank=True, related_name="+")
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["-pk"]
        constraints = [
            models.UniqueConstraint(
                fields=["connection", "number"],
                condition=Q(queue_branch=""),
                name="pull_request_unique",
            )
        ]

    def __str__(self) -> str:
        if self.connection.kind == Connection.Kind.GITLAB:
            return f"merge request !{self.number}"
        return f"{'queued ' if self.queue_branch else ''}pull request #{self.number}"

    @property
    def is_worked_out(self) -> bool:
        return self.previewed_commit == self.head_commit


class Preview(models.Model):
    pull_request = models.ForeignKey(PullRequest, models.CASCADE, related_name="previews")
    run = models.OneToOneField(Run, models.CASCADE, related_name="request_preview")
    commit = models.CharField(max_length=64)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"{self.run} for {self.pull_request}"


class PlanCommand(models.Model):
    """A comment that asks to plan a pull request again. It is kept, so that it counts once."""

    connection = models.ForeignKey(Connection, models.CASCADE, related_name="plan_commands")
    # The delivery may come before the portal knows the pull request.
    number = models.PositiveIntegerField()
    comment_id = models.BigIntegerField()
    # Empty if it is no operator's.
    account_id = models.CharField(max_length=40, blank=True)
    stack_names = models.JSONField(default=list, blank=True)
    received_at = models.DateTimeField(auto_now_add=True)
    is_done = models.BooleanField(default=False)
    # Until it is posted.
    reply = models.TextField(blank=True)

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(
                fields=["connection", "comment_id"], name="plan_command_unique"
            ),
            # However much strangers write, they get one reply between them.
            models.UniqueConstraint(
                fields=["connection", "number"],
                condition=Q(account_id=""),
                name="stranger_command_unique",
            ),
        ]

    def __str__(self) -> str:
        return f"comment {self.comment_id} on #{self.number}"


class Report(models.Model):
    """What the host has been told about a pull request."""

    pull_request = models.OneToOneField(PullRequest, models.CASCADE, related_name="report")
    comment_id = models.CharField(max_length=40, blank=True)
    posted_hash = models.CharField(max_length=64, blank=True)
    due_at = models.DateTimeField(null=True, blank=True, db_index=True)
    attempts = models.PositiveIntegerField(default=0)
    error = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"report on {self.pull_request}"


class Sender(models.Model):
    """Lets one process at a time write to a connection's host, so that writes keep their order."""

    connection = models.OneToOneField(Connection, models.CASCADE, related_name="sender")
    lease_until = models.DateTimeField(null=True, blank=True)
    # The whole host failed, so none of its reports is tried before then.
    rests_until = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"sender for {self.connection}"
