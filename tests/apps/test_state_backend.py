import pytest
from django.db import OperationalError, connection

from apps.audit.models import Event
from apps.core.actor import SERVER_SHELL
from apps.runs.jobs import job_abandon
from apps.stacks.services.dependencies import dependency_add
from apps.stacks.services.stacks import stack_create
from apps.states.models import StateVersion
from tests.support.runs import applying, planning, waiting
from tests.support.states import BackendClient, output, state_file, store_state


@pytest.fixture
def job(cast, stack):
    return applying(cast, stack)


@pytest.fixture
def engine(job):
    engine = BackendClient(job)
    assert engine.lock().status_code == 200
    return engine


def test_state_comes_back_exactly_and_is_encrypted_at_rest(engine):
    assert engine.read().status_code == 404
    content = state_file(outputs={"password": output("hunter2-hunter2")}) + b"\r\n"
    assert engine.write(content).status_code == 200
    assert engine.read().content == content
    assert b"hunter2" not in bytes(StateVersion.objects.get().sealed)


def test_a_repeated_request_changes_nothing(engine):
    for request in (engine.lock, lambda: engine.write(state_file()), engine.unlock):
        assert [request().status_code, request().status_code] == [200, 200]
    assert StateVersion.objects.count() == 1


@pytest.mark.parametrize(
    ("content", "options", "status", "code"),
    [
        (state_file(6, "other"), {}, 409, "lineage"),
        (state_file(4), {}, 409, "serial"),
        (state_file(5, outputs={}), {}, 409, "serial"),
        (state_file(6), {"lock_id": "other"}, 409, "lock"),
        (state_file(6), {"headers": {"Content-MD5": "AAAA"}}, 422, "invalid"),
        (state_file(6)[:-1], {}, 422, "invalid"),
        (state_file(2**63), {}, 422, "invalid"),
        (state_file(6, "a\0b"), {}, 422, "invalid"),
        (state_file(6, padding="x" * 200), {}, 413, "too_large"),
    ],
    ids=["lineage", "older", "rewrite", "lock", "checksum", "cut", "huge", "nul", "size"],
)
def test_a_bad_write_is_refused_and_recorded(engine, settings, content, options, status, code):
    settings.MAX_STATE_BYTES = 200
    engine.write(state_file(5))
    answer = engine.write(content, **options)
    assert (answer.status_code, answer.json()["code"]) == (status, code)
    assert engine.read().content == state_file(5)
    assert Event.objects.get(action="state.write_refused").details["code"] == code


def test_an_apply_writes_only_while_it_holds_the_lock(engine):
    engine.unlock()
    assert engine.write(state_file()).status_code == 403


def test_a_plan_cannot_write_and_its_lock_and_token_end_with_it(cast, stack):
    job = planning(cast, stack)
    engine = BackendClient(job)
    assert engine.lock().status_code == 200
    assert engine.write(state_file()).status_code == 403
    job_abandon(job=job)
    assert [engine.read().status_code, engine.lock().status_code] == [401, 401]
    assert BackendClient(planning(cast, stack)).lock("next").status_code == 200


def test_an_apply_that_lost_its_lease_saves_its_state_until_it_unlocks(job, engine):
    job_abandon(job=job)
    assert engine.write(state_file()).status_code == 200
    assert [engine.unlock().status_code, engine.unlock().status_code] == [200, 200]
    late = [engine.read(), engine.lock(), engine.write(state_file(2))]
    assert [answer.status_code for answer in late] == [401, 401, 401]


def test_a_held_lock_names_its_run_and_no_other_job_can_release_it(cast, stack, job, engine):
    job_abandon(job=job)
    other = BackendClient(planning(cast, stack))
    other.unlock("mine")
    answer = other.lock("mine")
    assert (answer.status_code, answer.json()["Who"]) == (423, f"run {job.run_id}")


@pytest.mark.parametrize("header", ["", "Basic am9iOndyb25n", "Basic é", "Bearer token"])
def test_anything_but_a_jobs_token_is_unauthorized(engine, header):
    assert engine.read(headers={"Authorization": header}).status_code == 401


@pytest.mark.parametrize("body", ["", "[]", '{"ID": ""}', '{"ID": "a\\u0000"}'])
def test_a_lock_needs_an_id(engine, body):
    assert engine.send("LOCK", body).status_code == 422


@pytest.mark.parametrize("table", ["states_jobtoken", "states_stateversion"])
def test_a_database_error_is_never_taken_for_a_bad_token_or_an_empty_state(engine, table):
    def outage(execute, sql, *args):
        if table in sql:
            raise OperationalError("the server closed the connection")
        return execute(sql, *args)

    with connection.execute_wrapper(outage):
        assert [engine.read().status_code, engine.write(state_file()).status_code] == [503, 503]
    assert engine.write(state_file()).status_code == 200


def test_state_that_does_not_decrypt_is_not_an_empty_state(engine):
    engine.write(state_file())
    StateVersion.objects.update(sealed=b"damaged")
    answer = engine.read()
    assert (answer.status_code, answer.json()["code"]) == (500, "undecryptable")


def test_of_other_stacks_a_job_reads_only_its_upstreams_plain_outputs(cast, stack, engine):
    network = stack_create(
        actor=SERVER_SHELL, slug="network", environment=cast.prod, repository=stack.repository
    )
    outputs = {
        "zone": output("north"),
        "key": output("hunter2-hunter2", sensitive=True),
        "url": output("db://hunter2-hunter2@host"),
    }
    resources = [{"type": "a", "name": "b", "instances": [{"attributes": {"id": "c"}}]}]
    store_state(waiting(cast, network), state_file(outputs=outputs, resources=resources))
    assert [engine.read(slug=slug).status_code for slug in ("network", "missing")] == [403, 403]

    dependency_add(actor=SERVER_SHELL, stack=stack, upstream=network)
    shared = engine.read(slug="network").json()
    assert (list(shared["outputs"]), shared["resources"]) == (["zone"], [])
    assert engine.lock(slug="network").status_code == 403
    assert engine.write(state_file(2), slug="network").status_code == 403
