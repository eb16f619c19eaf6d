"""Asking for operations on state, by page and by API, and reading them."""

import json
import re
from functools import partial

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from apps.accounts.tokens import token_create
from apps.approvals.services import apply_request, run_approve
from apps.core.actor import PORTAL, SERVER_SHELL, WORKER
from apps.doctor.services import report_store
from apps.inventory.services import inventory_replace
from apps.plans.manifest import Manifest, SealedOperation, StateRevision
from apps.repairs.models import StateOperation
from apps.repairs.operations import move_request
from apps.repairs.performing import operation_perform
from apps.runs.checks import check_finish, check_request
from apps.runs.jobs import job_abandon, job_end
from apps.runs.lifecycle import Status
from apps.runs.models import Job, Run
from apps.runs.transitions import run_transition
from apps.states.locks import lock_acquire
from apps.states.recovery import state_rescue
from apps.states.versions import held_version
from iacportal.tf.doctor.facts import BackendFact
from iacportal.tf.doctor.report import Check, Evidence, Inventory, Report
from iacportal.tf.formats.state import parse_state
from iacportal.tf.masking.scrubber import Scrubber
from tests.support import runs
from tests.support.runs import MARKUP, applying, as_user, claim, fail, planning, read, words
from tests.support.states import state_file, store_state

FORMS, API = "/stacks/web/state", "/api/v1/stacks/web"
SECRET = "made-up-password"
PLAN_WORDS = re.compile(
    r"[Pp]lan again|[Tt]his plan|the apply|Apply\b(?! queued)|latest plan|sealed plan"
)


def state_with(key="a", serial=1, padding=""):
    instance = {"index_key": key, "attributes": {"id": "i-1", "input": SECRET + padding}}
    provider = 'provider["terraform.io/builtin/terraform"]'
    resource = {"mode": "managed", "type": "terraform_data", "name": "one", "provider": provider}
    return state_file(serial, resources=[{**resource, "instances": [instance]}])


@pytest.fixture
def operator(cast):
    return as_user(cast.requester)


@pytest.fixture
def api(cast):
    token = token_create(actor=SERVER_SHELL, user=cast.requester, name="test")
    return Client(headers={"Authorization": f"Bearer {token}"})


@pytest.fixture
def held(cast, stack):
    run = fail(planning(cast, stack))
    store_state(run, state_with(serial=1))
    earlier = held_version(stack)
    store_state(run, state_with(serial=2))
    return earlier


@pytest.fixture
def holder(cast, stack):
    job = applying(cast, stack)
    lock_acquire(job=job, lock_id="7d1c-held")
    return job


@pytest.fixture
def rehearsed(cast, stack, held, monkeypatch):
    """A move that waits for approval, whose following plan creates one resource."""
    sealed = SealedOperation(
        kind="mv", found="", result="", recovers=[], only_unlocks=False, leaves_backend=False
    )
    monkeypatch.setattr(runs, "Manifest", partial(Manifest, operation=sealed))
    monkeypatch.setattr(runs, "StateRevision", partial(StateRevision, "first", 2))
    asked = {"source": "a.old", "destination": "a.new", "reason": "Renamed"}
    run = move_request(actor=cast.requester.actor, stack=stack, **asked)
    StateOperation.objects.filter(run=run).update(
        affected=[{"address": "a.new", "change": "moved", "detail": "from a.old"}],
        suggestion="moved {\n  from = a.old\n  to = a.new\n}",
        lineage="first",
        serial_before=2,
        serial_after=3,
    )
    return runs.finish_plan(claim(run))


def upload(client, content):
    file = SimpleUploadedFile("terraform.tfstate", content)
    return client.post(f"{FORMS}/adopt-file/", {"file": file, "reason": "Moving in"})


@pytest.mark.parametrize(
    ("page", "fields", "told"),
    [
        ("import", {"address": "a.b", "import_id": SECRET}, "is recorded as a.b"),
        ("move", {"source": "a.b", "destination": "a.c"}, "a.b becomes a.c"),
        ("remove", {"addresses": "a.b\r\n\r\n a.c\r\n"}, "forgets a.b, a.c."),
        ("replace-provider", {"source": "x/aws", "destination": "y/aws"}, "x/aws pass to y/aws"),
        ("adopt-remote", {}, "is copied into the portal"),
    ],
)
def test_a_form_needs_a_reason_and_leads_to_its_run(operator, stack, page, fields, told):
    address = f"{FORMS}/{page}/"
    assert address in operator.get(f"{FORMS}/").text
    assert "emergency" not in words(operator.get(address))
    assert 'id="id_reason_error"' in operator.post(address, fields).text
    assert not Run.objects.exists()

    text = words(operator.post(address, {**fields, "reason": "Tidying"}, follow=True))
    assert told in text
    assert SECRET not in text


def test_a_bad_address_is_refused_by_its_field_and_what_was_typed_stays(operator, stack):
    typed = {"source": "a.b", "destination": MARKUP, "reason": "My long reason"}
    response = operator.post(f"{FORMS}/move/", typed)
    assert "My long reason" in words(response, 422)
    assert 'id="id_destination_error"' in response.text
    assert 'value="a.b"' in response.text
    assert "<img src=x" not in response.text
    assert not Run.objects.exists()


def test_a_resource_links_to_forms_that_know_its_address(cast, operator, stack):
    inventory_replace(stack=stack, state=parse_state(state_with(MARKUP)), scrubber=Scrubber())
    address = stack.resources.get().address
    page = operator.get("/stacks/web/resources/").text
    move, remove = map(operator.get, re.findall(rf'href="({FORMS}/\w+/\?[^"]+)"', page))
    assert move.context["form"]["source"].value() == address
    assert address in words(remove)
    assert '<datalist id="addresses"><option value="terraform_data.one[' in move.text
    assert "<img src=x" not in page + move.text + remove.text
    assert "/state/move/" not in as_user(cast.viewer).get("/stacks/web/resources/").text


def test_an_earlier_version_can_be_restored_but_not_the_current_one(operator, stack, held):
    def restore(version_id):
        return operator.post(f"{FORMS}/restore/{version_id}/", {"reason": "Undo"}, follow=True)

    assert "Serial 1, written" in words(operator.get(f"{FORMS}/restore/{held.pk}/"))
    assert "Serial 2 is the current state" in words(restore(held_version(stack).pk), 409)
    assert restore(10**30).status_code == 404
    assert "The content of serial 1 becomes the state again" in words(restore(held.pk))


def test_an_uploaded_state_is_never_spooled_or_sent_back(operator, stack, monkeypatch):
    monkeypatch.delattr("django.core.files.temp.NamedTemporaryFile")
    content = state_with(padding="x" * 3 * 2**20)
    refused = upload(operator, content[:-5])
    assert 'id="id_file_error"' in refused.text
    assert "Moving in" in words(refused, 422)

    accepted = operator.get(upload(operator, content).url)
    assert StateOperation.objects.get().states.get().read() == content
    assert SECRET not in refused.text + accepted.text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_state_as_windows_saves_it_is_adopted_like_a_clean_one(operator, stack, encoding):
    saved = json.dumps(json.loads(state_with()), indent=2).replace("\n", "\r\n").encode(encoding)
    assert upload(operator, saved).status_code == 302
    stored = StateOperation.objects.get().states.get().read()
    assert json.loads(stored.decode()) == json.loads(state_with())


def test_a_file_past_the_limit_is_refused_unread(operator, api, stack, settings):
    settings.MAX_STATE_BYTES = 2**20
    assert "up to 1 MB" in words(operator.get(f"{FORMS}/adopt-file/"))
    content = b"x" * 2**21
    call = api.post(f"{API}/operations/adopt-file?reason=In", content, "application/json")
    for response in (upload(operator, content), call):
        assert "larger than the limit of 1 MB" in words(response, 413)
        assert not response.wsgi_request._read_started


def test_an_upload_needs_its_csrf_token(cast, stack):
    client = Client(enforce_csrf_checks=True)
    client.force_login(cast.requester)
    assert upload(client, state_with()).status_code == 403


def test_the_run_says_what_is_written_before_the_plan_that_is_not_applied(cast, rehearsed):
    text = read(cast.approver1, f"/runs/{rehearsed.pk}/")
    in_order = [
        "What will be written",
        "a.old becomes a.new",
        "2 before, 3 after",
        "1 moved",
        "from = a.old",
        "The plan that would follow Not applied",
        "1 to create",
    ]
    assert sorted(in_order, key=text.index) == in_order


def test_thousands_of_addresses_are_counted_and_losses_come_first(cast, api, rehearsed):
    affected = [{"address": f"a.b[{n}]", "change": "added", "detail": ""} for n in range(5000)]
    affected.append({"address": MARKUP, "change": "removed", "detail": MARKUP})
    StateOperation.objects.update(affected=affected)
    response = as_user(cast.viewer).get(f"/runs/{rehearsed.pk}/")
    assert f"1 removed 5,000 added removed {MARKUP}" in words(response)
    assert "And 4,901 more" in words(response)
    assert "<img src=x" not in response.text
    assert api.get(f"/api/v1/runs/{rehearsed.pk}/operation").json()["affected"] == affected


def test_no_step_of_an_operation_reads_like_a_plan(cast, stack, rehearsed):
    run, backup = rehearsed, held_version(stack)

    def page():
        text = read(cast.requester, f"/runs/{run.pk}/")
        assert not PLAN_WORDS.search(text)
        return text

    assert "Waiting for approval" in page()
    for approver in (cast.approver1, cast.approver2):
        run_approve(actor=approver.actor, run=run, digest=run.digest)
    assert "Write the state in prod" in page()
    job = claim(apply_request(actor=cast.requester.actor, run=run, digest=run.digest))
    assert operation_perform(job, StateOperation.objects.get(), state_with("b", serial=3))
    job_end(job, Job.State.SUCCEEDED)
    run_transition(actor=WORKER, run=Run.objects.get(pk=run.pk), to=Status.APPLIED)
    assert "What was written" in page()
    assert f"kept as serial 2 (version ID {backup.pk}). To go back, restore serial 2" in page()


def test_a_failed_rehearsal_gives_the_engines_words(cast, stack):
    asked = {"source": "a.typo", "destination": "a.new", "reason": "Renamed"}
    job = claim(move_request(actor=cast.requester.actor, stack=stack, **asked))
    text = read(cast.requester, f"/runs/{fail(job, 'Cannot move a.typo.').pk}/")
    assert "could not be done This is what stopped it. Cannot move a.typo." in text
    assert not PLAN_WORDS.search(text)


def test_a_stale_operation_leads_back_to_its_form(operator, rehearsed):
    store_state(rehearsed, state_with(serial=3))
    response = operator.get(f"/runs/{rehearsed.pk}/")
    assert "The rehearsal is out of date" in words(response)
    assert "The state moved from serial 2 to 3" in words(response)
    assert not PLAN_WORDS.search(words(response))
    assert f'href="{FORMS}/move/?source=a.old&amp;destination=a.new"' in response.text


def test_a_lock_is_released_only_when_its_job_is_gone_and_its_id_is_typed(operator, api, holder):
    def unlock(typed):
        return operator.post(f"{FORMS}/force-unlock/", {"lock_id": typed, "reason": "Gone"})

    card = words(operator.get(f"{FORMS}/"))
    assert f"Run {holder.run_id}, requested by requester" in card
    assert "7d1c-held Its job Alive" in card
    assert "is still running" in words(unlock("7d1c-held"), 409)
    assert api.get(f"{API}/lock").json()["needs_repair"] is False

    job_abandon(job=holder)
    assert api.get(f"{API}/lock").json()["needs_repair"] is True
    assert "Its job Gone" in words(operator.get(f"{FORMS}/"))
    lock = api.get(f"{API}/lock").json()["lock"]
    assert (lock["lock_id"], lock["run"], lock["abandoned"]) == ("7d1c-held", holder.run_id, True)
    assert 'value="7d1c' not in operator.get(f"{FORMS}/force-unlock/?lock_id=7d1c-held").text
    assert 'id="id_lock_id_error"' in unlock("other").text
    assert "What will be released" in words(operator.get(unlock("7d1c-held").url))
    assert "Open the state operation" in words(operator.get("/stacks/web/"))


def test_an_own_backends_lock_is_as_the_latest_run_saw_it(cast, stack, operator, api):
    job = claim(check_request(actor=PORTAL, stack=stack, kind=Run.Kind.DOCTOR))
    Run.objects.update(state_address="s3://bucket/key")
    check = Check("backend.lock", "backend", "", "warn", "Held by ann.", [Evidence("Lock ID: l-1")])
    report = Report([check], Inventory(config_files=[], modules=[]))
    backend = BackendFact("s3", locks=True, encrypted=True)
    check_finish(job, partial(report_store, report=report, backend=backend))
    assert "Held by ann. Lock ID l-1" in words(operator.get(f"{FORMS}/"))

    job = planning(cast, stack)
    said = {"summary": "Error acquiring the state lock", "detail": "already locked: ID=l-2"}
    job.run.diagnostics = [{"severity": "error", **said}]
    job.run.save()
    run = fail(job)
    seen = api.get(f"{API}/lock").json()["last_seen"]
    assert (seen["run"], seen["held"], seen["lock_id"]) == (run.pk, True, "l-2")
    assert "ask for a force-unlock" in words(operator.get(f"/runs/{run.pk}/"))

    job_end(planning(cast, stack), Job.State.SUCCEEDED)
    assert "Last seen Not locked" in words(operator.get(f"{FORMS}/"))


def test_a_repair_that_releases_a_lock_needs_its_id(operator, stack, holder):
    job_abandon(job=holder)
    refused = operator.post("/stacks/web/repair/", {"reason": "I looked", "lock_id": "other"})
    assert "not the ID of the lock" in words(refused, 422)
    assert "I looked" in words(refused, 422)
    assert stack.runs.count() == 1
    operator.post("/stacks/web/repair/", {"reason": "I looked", "lock_id": " 7d1c-held "})
    assert stack.runs.first().state_operation.lock_id == "7d1c-held"


def test_a_rescued_state_leads_to_the_rehearsed_push(operator, stack, holder):
    state_rescue(job=holder, content=state_with())
    job_abandon(job=holder)
    assert f'href="{FORMS}/push-rescued/"' in operator.get("/stacks/web/").text
    assert f"rescued from run {holder.run_id}" in words(operator.get(f"{FORMS}/push-rescued/"))
    operator.post(f"{FORMS}/push-rescued/", {"reason": "It is back", "emergency": "on"})
    run = stack.runs.first()
    assert (run.state_operation.job, run.is_emergency) == (holder, True)


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"operation": "mv", "source": "a.b", "destination": "nonsense"}, "destination"),
        ({"operation": "rm", "addresses": ["a.b"], "emergency": True}, "emergency"),
        ({"operation": "restore"}, "version_id"),
        ({"operation": "taint"}, "operation"),
    ],
)
def test_the_api_names_the_field_that_it_refuses(api, stack, body, field):
    response = api.post(f"{API}/operations", {**body, "reason": "x"}, "application/json")
    assert response.status_code == 422
    assert response.json()["detail"].startswith(f"{field}: ")
    assert not Run.objects.exists()


def test_the_api_starts_operations_and_never_returns_their_secrets(api, cast, stack):
    plan = fail(planning(cast, stack))
    assert api.get(f"/api/v1/runs/{plan.pk}/operation").json()["code"] == "no_operation"
    body = {"operation": "import", "address": "a.b", "import_id": SECRET, "reason": "x"}
    large, form = state_with(padding="x" * 3 * 2**20), "application/x-www-form-urlencoded"
    started = {
        "import": api.post(f"{API}/operations", body, "application/json"),
        "adopt_file": api.post(f"{API}/operations/adopt-file?reason=In", large, form),
    }
    for kind, response in started.items():
        assert response.status_code == 201
        operation = api.get(f"/api/v1/runs/{response.json()['id']}/operation")
        assert operation.json()["operation"] == kind
        assert SECRET not in response.text + operation.text


def test_the_browser_is_told_to_keep_no_copy_of_an_import_id(cast, stack):
    page = as_user(cast.requester).get(f"{FORMS}/import/").text
    [field] = re.findall(r"<input[^>]* data-secret[^>]*>", page)
    assert 'name="import_id"' in field
