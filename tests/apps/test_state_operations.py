"""A bad request for a state operation names its cause, and leaves no run behind."""

import json

import pytest

from apps.core.errors import Conflict, Forbidden, Invalid, NotFound
from apps.repairs import operations
from apps.repairs.models import OperationState
from apps.runs.models import Run
from apps.states.locks import lock_acquire
from apps.states.versions import held_version
from iacportal.tf.states import surgery
from tests.support import runs
from tests.support.states import output, state_file, store_state

STATE = state_file(outputs={"key": output("hunter2-hunter2", sensitive=True)})


@pytest.fixture
def ask(cast, stack):
    def ask(request, **fields):
        return request(**{"actor": cast.requester.actor, "stack": stack, "reason": "Why", **fields})

    return ask


def test_bad_requests_change_nothing(ask, cast, stack, settings):
    settings.MAX_STATE_BYTES = 2**20
    move, adopt = operations.move_request, operations.adopt_file_request
    fine = {"source": "a.b", "destination": "a.c"}
    for request, fields, error, cause in [
        (move, {**fine, "source": "-state=/a.b"}, Invalid, "not an address"),
        (move, {**fine, "source": "a.b[x]"}, Invalid, "not an address"),
        (move, {**fine, "source": "a.c"}, Invalid, "the same"),
        (move, {**fine, "reason": " "}, Invalid, "Say why"),
        (move, {**fine, "actor": cast.viewer.actor}, Forbidden, "operator"),
        (operations.remove_request, {"addresses": [" "]}, Invalid, "between 1 and 100"),
        (operations.import_request, {"address": "module.a", "import_id": "1"}, Invalid, "one res"),
        (operations.import_request, {"address": "a.b", "import_id": "1\n2"}, Invalid, "one line"),
        (operations.replace_provider_request, fine, Invalid, "not a provider"),
        (operations.restore_request, {"version_id": 404}, NotFound, "no version with the ID 404"),
        (operations.push_rescued_request, {}, Conflict, "no rescued state"),
        (operations.force_unlock_request, {"lock_id": "any"}, Conflict, "not locked"),
        (adopt, {"content": runs.plan_of()}, Invalid, "a plan in JSON form"),
        (adopt, {"content": STATE[:-9]}, Invalid, "cut off"),
        (adopt, {"content": state_file(version=3)}, Invalid, "format 3"),
        (adopt, {"content": state_file(encrypted_data="x")}, Invalid, "own encryption"),
        (adopt, {"content": state_file()}, Invalid, "no resources"),
        (adopt, {"content": STATE + b" " * 2**20}, Invalid, "limit of 1 MB"),
    ]:
        with pytest.raises(error, match=cause):
            ask(request, **fields)
    assert not stack.runs.exists()


def test_an_upload_is_stored_encrypted(ask):
    ask(operations.adopt_file_request, content=b"\xef\xbb\xbf" + STATE)
    stored = OperationState.objects.get()
    assert stored.read() == STATE
    assert b"hunter2" not in bytes(stored.sealed)


def test_a_running_job_keeps_its_lock(ask, cast, stack):
    lock_acquire(job=runs.applying(cast, stack), lock_id="mine")
    with pytest.raises(Conflict, match="still running"):
        ask(operations.force_unlock_request, lock_id="mine")


def test_a_job_on_an_own_backend_may_hold_its_lock(ask, cast, stack):
    job = runs.applying(cast, stack)
    Run.objects.filter(pk=job.run_id).update(state_address="s3://bucket/key")
    with pytest.raises(Conflict, match="may hold the lock"):
        ask(operations.force_unlock_request, lock_id="any")
    with pytest.raises(Conflict, match="its own backend"):
        ask(operations.adopt_file_request, content=STATE)


def test_the_current_version_is_not_restored(ask, cast, stack):
    store_state(runs.waiting(cast, stack), STATE)
    with pytest.raises(Conflict, match="is the current state"):
        ask(operations.restore_request, version_id=held_version(stack).pk)


def test_a_moved_module_lists_each_instance():
    def holding(module):
        instances = [{"index_key": 0, "attributes": {"id": "a"}}]
        resource = {"module": module, "type": "aws_vpc", "name": "main", "instances": instances}
        return json.dumps({**json.loads(STATE), "resources": [resource]}).encode()

    move = ("module.old", 'module.new["eu"]')
    assert surgery.effects_between(*map(holding, move), move=move) == [
        surgery.Effect("module.old.aws_vpc.main[0]", "moved", 'to module.new["eu"].aws_vpc.main[0]')
    ]


def test_only_what_a_removed_block_can_name_is_suggested():
    blocks = surgery.removed_blocks(["aws_vpc.data", "aws_vpc.a[0]", "module.m.data.aws_ami.b"])
    assert blocks.count("from =") == blocks.count("from = aws_vpc.data") == 1
