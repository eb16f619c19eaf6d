"""A stack's state history, comparisons, exports and requests for drills."""

import pytest
from django.utils import timezone

from apps.accounts.tokens import token_create
from apps.audit.models import Event
from apps.core.actor import SERVER_SHELL
from apps.core.errors import PortalError
from apps.drills.selectors import with_last_drill
from apps.drills.services import drill_request, drill_store
from apps.runs.checks import check_finish
from apps.stacks.models import Stack
from apps.stacks.services.variables import secrets_remember, variable_set
from apps.states.comparing import MAX_MEGABYTES, PAGE_SIZE
from apps.states.history import state_export
from apps.states.versions import snapshot_store, versions_of
from iacportal.tf.formats.plan import parse_plan
from iacportal.tf.formats.state import parse_state
from iacportal.tf.masking.secrets import Scrubber
from iacportal.tf.states.drill import drill_report
from tests.support import runs
from tests.support.runs import MARKUP, as_user, read, words
from tests.support.state_resources import stored
from tests.support.states import state_file, store_state

COMPARE = "/stacks/web/state/compare/"


@pytest.fixture
def write(cast, stack):
    run = runs.waiting(cast, stack)

    def write(*resources):
        store_state(run, state_file(versions_of(stack).count() + 1, resources=resources))
        return versions_of(stack).first()

    return write


@pytest.fixture
def get(cast, client):
    token = token_create(actor=SERVER_SHELL, user=cast.viewer, name="test")
    return lambda path: client.get(f"/api/v1{path}", headers={"Authorization": f"Bearer {token}"})


def test_an_empty_history_says_where_versions_come_from(cast, stack):
    assert "Each apply stores a version" in read(cast.viewer, "/stacks/web/state/")
    assert "no state of web yet" in words(as_user(cast.viewer).get(COMPARE), 409)


def test_history_tells_who_wrote_each_snapshot_and_marks_a_new_lineage(cast, stack, get):
    job = runs.applying(cast, stack)
    job.set(apply_started_at=None)
    snapshot_store(run=job.run, content=state_file(7))
    job.set(apply_started_at=timezone.now())
    snapshot_store(run=job.run, content=state_file(1, "second"))

    listed = get("/stacks/web/state/versions").json()
    assert [(v["serial"], v["written_outside"], v["lineage_changed"]) for v in listed] == [
        (1, False, True),
        (7, True, False),
    ]
    page = read(cast.requester, "/stacks/web/state/")
    assert page.count(f"Outside the portal; seen by run {job.run_id}") == 1
    assert page.count("Lineage changed") == 1
    assert "different lineages" in read(cast.viewer, COMPARE)


def test_a_comparison_is_paged_escaped_and_audited(cast, write, get):
    before = write()
    after = write(*(stored("app", f"n{n:03}", text=MARKUP) for n in range(PAGE_SIZE + 1)))

    first, second = (get(f"/stacks/web/state/comparison?page={n}").json() for n in (1, 2))
    assert (len(first["differences"]), first["next_page"]) == (PAGE_SIZE, 2)
    assert (len(second["differences"]), second["next_page"]) == (1, None)
    page = as_user(cast.viewer).get(COMPARE).text
    assert "<img" not in page.partition("<main")[2]
    assert f"before={before.pk}&amp;after={after.pk}&amp;page=2" in page
    assert Event.objects.filter(action="state.compared", actor_name="viewer").count() == 3


def test_secrets_that_neither_version_marks_stay_hidden(cast, stack, write, get):
    secret = {"actor": SERVER_SHELL, "stack": stack, "name": "key", "secret": True}
    secrets_remember(stack, [variable_set(value="CANARY-rotated", **secret)])
    variable_set(value="CANARY-current", **secret)
    write(stored("random_password", result="CANARY-generated"))
    write(stored("app", a="CANARY-generated", b="CANARY-rotated", c="plain"))
    write(stored("app", a="CANARY-current"))

    for text in (read(cast.viewer, COMPARE), get("/stacks/web/state/comparison").text):
        assert "plain" in text
        assert "CANARY" not in text


def test_a_comparison_that_cannot_be_made_says_why(cast, stack, write):
    def refusal(query, status):
        return words(as_user(cast.viewer).get(COMPARE + query), status)

    write()
    assert "is the first version" in refusal("", 409)
    assert "takes a version's ID" in refusal("?before=x", 422)
    assert "no version with the ID" in refusal(f"?before={10**30}", 404)
    write("not a resource")
    assert "Serial 2 cannot be compared" in refusal("", 409)
    versions_of(stack).update(size=(MAX_MEGABYTES << 20) + 1)
    assert f"larger than {MAX_MEGABYTES} MB" in refusal("", 409)


def test_an_export_is_exact_and_audited_or_says_what_is_missing(stack, write):
    def export(slug="web", serial=None):
        return state_export(actor=SERVER_SHELL, slug=slug, serial=serial)

    with pytest.raises(PortalError, match="no state of web yet"):
        export()
    old, new = write(), write(stored("app", id="a"))
    assert (export(), export(serial=1)) == (new.read(), old.read())
    with pytest.raises(PortalError, match="no stack named other"):
        export("other")
    with pytest.raises(PortalError, match="The newest has 2"):
        export(serial=9)
    assert Event.objects.filter(action="state.exported", stack="web").count() == 2


def test_a_queued_drill_stands_in_only_for_one_of_the_same_version(cast, stack, write):
    old, new = write(), write()
    first, second, third = (
        drill_request(actor=cast.requester.actor, stack=stack, version_id=version_id)
        for version_id in (old.pk, None, old.pk)
    )
    assert first == third
    assert (first.drill.version, second.drill.version) == (old, new)


def test_noise_and_moves_are_no_mismatch_and_a_later_failure_is_not_hidden(cast, stack, write):
    old = write(stored("app", "was", id="a"))
    new = write(stored("app", "now", id="a"))
    drift = [
        runs.planned("app.now", "no-op") | {"previous_address": "app.was"},
        runs.planned("app.quiet", "update", {"tags": None}, {"tags": {}}),
        runs.planned("app.busy", "update", {"etag": "1"}, {"etag": "2"}),
    ]
    report = drill_report(
        parse_plan(runs.plan_of(resource_drift=drift)),
        restored=parse_state(old.read()),
        current=parse_state(new.read()),
        scrubber=Scrubber(),
    )

    def last_outcome():
        return with_last_drill(Stack.objects.all()).get().last_drill_outcome

    def start():
        return runs.claim(drill_request(actor=cast.requester.actor, stack=stack, version_id=old.pk))

    job = start()
    assert last_outcome() is None
    check_finish(job, lambda run: drill_store(run, report=report))
    assert last_outcome() == "matches"
    assert "Serial 1 still matches reality" in read(cast.viewer, f"/runs/{job.run_id}/")
    runs.fail(start())
    assert last_outcome() == "failed"
    assert "Drill failed" in read(cast.viewer, "/stacks/web/state/")
