"""A repository connected to a host on loopback, and its pull requests' previews."""

from datetime import timedelta

import pytest
from django.utils import timezone

from apps.core.actor import SERVER_SHELL
from apps.githosts.connections import Options, connection_create
from apps.githosts.hosts import client_of
from apps.githosts.models import Connection, Report, Sender
from apps.githosts.previews import previews_start, request_store
from apps.githosts.reports.sending import LOOPS
from tests.support.git_hosts import GitHubServer, GitLabServer
from tests.support.runs import claim

FIRST, SECOND = "a1" * 20, "b2" * 20

on_one_host = pytest.mark.parametrize("host", [GitHubServer], indirect=True, ids=["github"])


@pytest.fixture(params=[GitHubServer, GitLabServer], ids=["github", "gitlab"])
def host(request, settings):
    settings.OUTBOUND_LOOPBACK = True
    with request.param() as server:
        yield server


@pytest.fixture
def connection(host, repository):
    options = Options(kind=host.kind, api_url=host.api_url, project=host.project)
    return connection_create(
        actor=SERVER_SHELL, repository=repository, options=options, api_token=host.token
    )


def pushed(host, connection, stacks, commit=FIRST, number=7, **more):
    """The pull request, once the portal has seen this commit and queued its previews."""
    host.open_request(number, commit, **more)
    request = request_store(connection, client_of(connection).pull_request(number))
    previews_start(request, stacks)
    return request


def started(request, stack):
    return claim(request.previews.filter(run__stack=stack).last().run)


def run_errands():
    for loop in LOOPS:
        loop()


def let_time_pass():
    past = timezone.now() - timedelta(seconds=1)
    Report.objects.exclude(due_at=None).update(due_at=past)
    Sender.objects.update(rests_until=past, lease_until=past)
    Connection.objects.update(api_paused_until=past)


def writes(host):
    return [call for call in host.calls if call[0] != "GET"]
