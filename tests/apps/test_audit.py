import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection, transaction

from apps.accounts.models import User
from apps.accounts.services import user_update
from apps.audit.models import Event
from apps.audit.services import chain_first_break, event_record
from apps.core.actor import PORTAL, SERVER_SHELL
from apps.runs.models import Run
from apps.runs.services import run_open


def record(subject="something"):
    return event_record(actor=PORTAL, action="noted", subject=subject, details={"é": [1.0, None]})


def on_its_own_connection(action, *args):
    try:
        return action(*args)
    finally:
        connection.close()


def someone_waits_for_a_lock():
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1 FROM pg_locks WHERE NOT granted")
        return cursor.fetchone() is not None


@pytest.fixture
def chain(db):
    events = [record(str(number)) for number in range(1, 6)]
    assert chain_first_break() is None
    return events


def test_concurrent_writers_and_rollbacks_leave_no_gap(transactional_db):
    def write(writer):
        for number in range(10):
            with transaction.atomic():
                record(f"{writer}.{number}")
                transaction.set_rollback(number % 2 == 1)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(on_its_own_connection, [write] * 6, range(6)))
    assert list(Event.objects.values_list("sequence", flat=True)) == list(range(1, 31))
    assert chain_first_break() is None


def test_acting_while_ones_account_is_edited_does_not_deadlock(transactional_db, cast, stack):
    user = cast.requester

    @transaction.atomic
    def request_a_run():
        run_open(actor=user.actor, run=Run(stack=stack))

    with ThreadPoolExecutor(1) as pool, transaction.atomic():
        User.objects.select_for_update().get(pk=user.pk)
        request = pool.submit(on_its_own_connection, request_a_run)
        while not (request.done() or someone_waits_for_a_lock()):
            time.sleep(0.01)
        user_update(
            actor=SERVER_SHELL,
            user=user,
            username="renamed",
            full_name="",
            email="",
            is_active=True,
        )
    request.result()
    assert Event.objects.last().action == "run.requested"


@pytest.mark.parametrize(
    "edit",
    [
        {"time": "2020-01-01T00:00Z"},
        {"actor_kind": "person"},
        {"actor_name": "someone"},
        {"actor_user_id": 7},
        {"action": "other"},
        {"subject": "other"},
        {"stack": "other"},
        {"run_id": 7},
        {"details_json": "{}"},
    ],
    ids=lambda edit: next(iter(edit)),
)
def test_an_edited_event_is_found(chain, edit):
    Event.objects.filter(sequence=3).update(**edit)
    assert chain_first_break() == 3


def test_an_edit_with_a_fresh_hash_breaks_the_next_link(chain):
    event = chain[2]
    event.subject = "other"
    event.hash = event.computed_hash()
    event.save()
    assert chain_first_break() == 4


@pytest.mark.parametrize("sequence", [1, 3])
def test_a_removed_event_is_found(chain, sequence):
    Event.objects.filter(sequence=sequence).delete()
    assert chain_first_break() == sequence


def test_reordered_events_are_found(chain):
    for old, new in ((2, 99), (3, 2), (99, 3)):
        Event.objects.filter(sequence=old).update(sequence=new)
    assert chain_first_break() == 2


def test_the_chain_holds_in_any_time_zone(chain, settings):
    settings.TIME_ZONE = "Asia/Kathmandu"
    record()
    assert chain_first_break() is None
