import pytest
from django.test import Client
from django.urls import reverse

from apps.core.actor import SERVER_SHELL
from apps.githosts.models import HostAccount
from apps.githosts.services import check_request
from apps.pipelines.worker.git_events.polling import repository_check
from apps.runs.models import Run
from apps.stacks.services.repositories import repository_save
from apps.stacks.services.stacks import stack_create
from tests.support.git_events import MONOREPO, connect, push_body, signed
from tests.support.git_hosts import GitHubServer, GitLabServer
from tests.support.repos import Repo


class Team:
    """A connected monorepo with the stacks api, db and web, none of them ever planned."""

    def __init__(self, cast, repo, host):
        self.cast, self.repo, self.host = cast, repo, host
        self.head = repo.commit(MONOREPO)
        self.repository = repository_save(actor=SERVER_SHELL, name="mono", url=repo.url)
        self.stacks = {slug: self.add_stack(slug) for slug in ("api", "db", "web")}
        self.connection = connect(self.repository, host)
        assert self.look() == {}

    def add_stack(self, slug, **values):
        values = {"repository": self.repository, "path": f"live/{slug}", **values}
        return stack_create(actor=SERVER_SHELL, slug=slug, environment=self.cast.prod, **values)

    def link(self, user, login="octo", account_id="42"):
        HostAccount.objects.create(
            host=self.connection.host, login=login, account_id=account_id, user=user
        )

    def look(self):
        """The runs that it asks for, by stack."""
        earlier = list(Run.objects.values_list("pk", flat=True))
        check_request(self.connection)
        repository_check(self.connection.pk)
        self.connection.refresh_from_db()
        return {run.stack.slug: run for run in Run.objects.exclude(pk__in=earlier)}

    def push(self, files):
        """Its `before` and `after`."""
        before, self.head = self.head, self.repo.commit(files)
        return before, self.head

    def planned_by(self, files):
        self.push(files)
        return set(self.look())

    def post(self, body, headers):
        path = reverse("git-webhook", args=[self.connection.pk])
        client = Client(enforce_csrf_checks=True)
        return client.post(path, body, "application/json", headers=headers)

    def deliver(self, push, **who):
        body = push_body(self.host.kind, *push, **who)
        assert self.post(body, signed(self.host.kind, "push", body)).status_code == 202


@pytest.fixture
def team(request, cast, tmp_path, settings):
    settings.OUTBOUND_LOOPBACK = True
    settings.GIT_CACHE_DIR = tmp_path / "cache"
    servers = {"github": GitHubServer, "gitlab": GitLabServer}
    with servers[getattr(request, "param", "github")]() as host:
        yield Team(cast, Repo(tmp_path / "repo"), host)
