import pytest
from django.urls import reverse

from apps.audit.models import Event
from apps.core.actor import SERVER_SHELL
from apps.pipelines.worker.scanning import scan_execute
from apps.stacks.models import Scan, Stack
from apps.stacks.services.repositories import repository_save
from iacportal.git.errors import fetch_failure
from iacportal.tf.scan.result import FORMAT, Root, Row, stored
from tests.support.repos import Repo
from tests.support.scanned import RESOURCE

FILES = {
    "live/dev/network/main.tf": RESOURCE,
    "live/prod/network/main.tf": RESOURCE,
    "live/prod/network/prod.tfvars": "size = 3\n",
    "modules/db/main.tf": RESOURCE,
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


def press(client, url, page, button, changes=None, **shared):
    """Post the page's fields as they are, but for `changes` by a row's path or ID."""
    context = page.context
    data = {"engine": "tofu", "draft": context["sheet"].draft(), "page": context["page"].number}
    data |= context["listing"].initial | shared | {"do": button}
    for row in context["rows"]:
        values = {field.name: field.value() for field in row}
        for name in (row.line.values["path"], row.line.id):
            values |= (changes or {}).get(name, {})
        data |= {row.add_prefix(name): v for name, v in values.items() if v not in (False, None)}
    return client.post(url, data)


def submit(client, url, changes=None, **shared):
    return press(client, url, client.get(url), "add", changes, **shared)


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
    assert "Scan another branch" in page
    assert "credential" not in page
    assert "hx-trigger" not in page


def test_a_scan_that_was_refused_access_leads_to_the_credential(client, start_scan):
    url = start_scan("main").url
    refused = fetch_failure("https://git.test/a", "Authentication failed", [])
    Scan.objects.update(status=Scan.Status.FAILED, error=str(refused))
    assert "Edit the address or credential" in client.get(url).text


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


def test_a_row_is_copied_or_made_for_a_skipped_folder(client, cast, result_url):
    page = client.get(result_url)
    assert "It is among modules" in page.text
    assert "It declares local state" in page.text
    page = press(client, result_url, page, f"copy:{page.context['rows'][2].line.id}")
    copy = {"slug": "eu", "environment": cast.prod.pk, "workspace": "eu", "engine": "terraform"}
    page = press(client, result_url, page, "new:modules/db", {"added1": copy})
    own = {"slug": "db", "environment": cast.dev.pk, "var_files": "a.tfvars\r\n\r\nb.tfvars"}
    page = press(client, result_url, page, "add", {"added2": own | {"engine_version": "<1"}})
    assert page.status_code == 422
    assert "Write it in full" in page.text
    assert 'value="&lt;1"' in page.text
    press(client, result_url, page, "add", {"added2": {"engine_version": ""}})
    fields = ("path", "workspace", "engine", "var_files")
    assert list(Stack.objects.filter(slug__in=["db", "eu"]).values_list(*fields)) == [
        ("modules/db", "default", "tofu", ["a.tfvars", "b.tfvars"]),
        ("live/prod/network", "eu", "terraform", ["prod.tfvars"]),
    ]


def test_edits_outlast_paging_filters_and_errors_among_500_rows(client, cast, repository):
    roots = stored([Root(f"app{number:03}", rows=[Row()]) for number in range(500)])
    scan = Scan.objects.create(
        repository=repository, branch="main", status="finished", format=FORMAT, roots=roots
    )
    url = reverse("admin-scan", args=[scan.pk])
    client.force_login(cast.admin)
    page = press(client, url, client.get(url), "untick")
    first = {"add": True, "slug": "Not a name", "workspace": "blue"}
    page = press(client, url, page, "page:10", {"app000": first})
    assert "1 ticked row</strong>" in page.text
    page = press(client, url, page, "tick", words="app49")
    page = press(client, url, page, "move", move_to=cast.prod.pk)
    page = press(client, url, page, "add", environment=cast.dev.pk)
    assert [row["slug"].value() for row in page.context["rows"]] == ["Not a name"]
    press(client, url, page, "add", {"app000": {"slug": "first"}}, environment=cast.dev.pk)
    assert list(Stack.objects.values_list("slug", "environment__slug", "workspace")) == [
        *((f"app{number}", "prod", "default") for number in range(490, 500)),
        ("first", "dev", "blue"),
    ]


def test_a_damaged_form_is_refused(client, result_url):
    assert "damaged" in client.post(result_url, {"draft": "[1"}).text
