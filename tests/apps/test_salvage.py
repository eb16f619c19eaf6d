"""What a dead apply has left in its folder."""

import json

import msgspec
import pytest

from apps.console.runs.diagnosis import diagnosis_of
from apps.pipelines.folder import JobFolder
from apps.pipelines.steps.safeguards import IdSecrets
from apps.pipelines.worker.salvage import folders_salvage
from apps.repairs.services import repair_needed
from apps.repairs.unsaved import unsaved_by
from apps.states.recovery import rescued_state_of
from tests.support.runs import applying
from tests.support.states import output, state_file, store_state

STATE = state_file(outputs={"left": output("behind")})
DUMP = b'{"type":"log","state":' + STATE + b"}\n"


@pytest.fixture
def leave(cast, stack, settings, tmp_path):
    settings.WORK_DIR = tmp_path / "work"

    def leave(stdout, *, errored=None, exit_code=None, secrets=()):
        job = applying(cast, stack)
        with JobFolder.create("job-of-run-1", job_id=job.pk) as folder:
            folder.mark_applying(".")
            folder.id_secrets_file.write_bytes(msgspec.json.encode(IdSecrets([*secrets], [])))
            folder.apply_record.mkdir(parents=True)
            (folder.apply_record / "stdout").write_bytes(stdout)
            if exit_code:
                record = json.dumps({"version": 1, "code": exit_code})
                (folder.apply_record / "exit.json").write_text(record)
            if errored is not None:
                folder.workdir.write("errored.tfstate", errored)
        folders_salvage()
        job.refresh_from_db()
        job.run.refresh_from_db()
        return job

    return leave


def made(name, identifier, action="create"):
    about = {"resource": {"addr": f"a.{name}"}, "action": "create"}
    events = [{"type": "planned_change", "change": {**about, "action": action}}]
    if action == "replace":
        events.append({"type": "apply_complete", "hook": {**about, "action": "delete"}})
    events.append({"type": "apply_complete", "hook": {**about, "id_value": identifier}})
    return "".join(f"{json.dumps(each)}\n" for each in events).encode()


@pytest.mark.parametrize("errored", [None, b"", STATE[:30]])
def test_the_printed_state_stands_in_for_a_damaged_file(leave, errored):
    assert rescued_state_of(leave(DUMP, errored=errored, exit_code=1)).read() == STATE


@pytest.mark.parametrize(
    ("stdout", "errored"), [(b"", b""), (DUMP[:50], STATE[:30]), (DUMP[:50], None), (b"", b"{}")]
)
def test_a_state_that_does_not_parse_is_not_rescued_but_blocks(leave, stack, stdout, errored):
    job = leave(made("one", "id-1") + stdout, errored=errored, exit_code=1)
    assert rescued_state_of(job) is None
    assert repair_needed(stack).kind == "confirm_state"
    assert diagnosis_of(job.run).progress.unsaved == ["a.one"]


def test_only_what_the_state_lacks_is_listed_after_a_crash(leave):
    stdout = made("saved", "id-1") + made("lost", 'a"${b}') + made("replaced", "id-new", "replace")
    job = leave(stdout + made("secret", "db-hunter-22") + bytes(4096), secrets=["hunter-22"])
    resources = [
        {"type": "a", "name": name, "instances": [{"attributes": {"id": identifier}}]}
        for name, identifier in (("saved", "id-1"), ("replaced", "id-old"))
    ]
    store_state(job.run, state_file(resources=resources))

    assert {each.address: each.import_block for each in unsaved_by(job)} == {
        "a.lost": 'import {\n  to = a.lost\n  id = "a\\"\\u0024{b}"\n}\n',
        "a.replaced": 'import {\n  to = a.replaced\n  id = "id-new"\n}\n',
        "a.secret": "",
    }
    assert "hunter-22" not in str(job.progress)
