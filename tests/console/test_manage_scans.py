import pytest
from django.urls import reverse

from apps.audit.models import Event
from apps.core.actor import SERVER_SHELL
from apps.pipelines.worker.scanning import scan_execute
from apps.stacks.models import Scan, Stack
from apps.stacks.services.repositories import repository_save
from tests.support.repos import Repo

RESOURCE = 'resource "terraform_data" "this" {}\n'
FILES = {
    "live/dev/network/main.tf": RESOURCE,
    "live/prod/network/main.tf": RESOURCE,
    "live/prod/network/prod.tfvars": "size = 3\n",
    "laptop/main.tf": 'terraform {\n  backend "local" {}\n}\n',
}


@pytest.fixture
def start_scan(client, cast, tmp_path):
    repo = Repo(tmp_path / "infra")
    repo.commit(FILES)
    repository = repository_save(actor=SERVER_SHELL, name="infra", url=repo.url)
    client.force_login(cast.admin)
    url = reverse("admin-repository-scan", args=[repository.pk])
    return lambda branch="main": client.post(url, {"branch": branch})


@pytest.fixture
def result_url(start_scan):
    url = start_scan().url
    scan_execute(Scan.objects.get().pk)
    return url


def submit(client, url, changes=None, **shared):
    """Post the table as it is offered, but for `changes` by path."""
    data = {"engine": "tofu", **shared}
    for row in client.get(url).context["rows"]:
        values = {field.name: field.value() for field in row}
        values |= (changes or {}).get(row.suggestion.path, {})
        data |= {row.add_prefix(name): value for name, value in values.items() if value}
    return client.post(url, data)


def test_the_page_polls_until_a_worker_has_finished(client, start_scan):
    url, htmx = start_scan().url, {"HX-Request": "true"}
    assert "Waiting for a worker" in client.get(url).text
    assert "hx-trigger" in client.get(url, headers=htmx).text
    scan_execute(Scan.objects.get().pk)
    assert client.get(url, headers=htmx)["HX-Refresh"] == "true"


def test_a_failed_scan_says_why(client, start_scan):
    assert "looks like a git option" in start_scan("--upload-pack=x").text
    url = start_scan("missing").url
    scan_execute(Scan.objects.get().pk)
    page = client.get(url).text
    assert "The scan failed" in page
    assert "hx-trigger" not in page


def test_suggested_stacks_are_added_and_then_marked(client, result_url):
    assert submit(client, result_url).url == reverse("stacks")
    assert list(Stack.objects.values_list("slug", "environment__slug", "path", "var_files")) == [
        ("network-dev", "dev", "live/dev/network", []),
        ("network-prod", "prod", "live/prod/network", ["prod.tfvars"]),
    ]
    page = submit(client, result_url)
    assert "Tick at least one" in page.text
    assert reverse("stack", args=["network-dev"]) in page.text


def test_one_bad_row_adds_nothing(client, result_url):
    events = Event.objects.count()
    changes = {"live/prod/network": {"slug": "network-dev"}, "laptop": {"add": True}}
    page = submit(client, result_url, changes)
    assert page.status_code == 422
    assert "already exists" in page.text
    assert "Choose an environment." in page.text
    assert (Stack.objects.count(), Event.objects.count()) == (0, events)


def test_a_root_with_local_state_is_added_with_the_portal_keeping_it(client, cast, result_url):
    submit(client, result_url, {"laptop": {"add": True}}, environment=cast.dev.pk)
    stack = Stack.objects.get(slug="laptop")
    assert (stack.environment, stack.state_mode) == (cast.dev, "portal")
