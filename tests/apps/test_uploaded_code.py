"""What the portal does with uploaded code before and after a worker has it."""

import pytest

from apps.audit.models import Event
from apps.backups.rotation import keys_rewrap
from apps.backups.voiding import work_void
from apps.core.actor import SERVER_SHELL
from apps.retention.deleting import stack_delete
from apps.runs import uploads
from apps.runs.jobs import job_abandon
from apps.runs.models import Run, UploadedCode
from apps.runs.services import run_cancel
from iacportal.code_upload import Entry, pack
from iacportal.keyfile import new_encryption_key
from tests.support.api_calls import calling_as
from tests.support.runs import as_user, claim, fail, read, waiting

ARCHIVE = pack([Entry("main.tf", "file", b"")])
CALL = "/stacks/web/uploaded-code"


@pytest.fixture
def run(cast, stack):
    return Run.objects.get(pk=calling_as(cast.requester).ok("POST", CALL, ARCHIVE)["id"])


def test_it_is_stored_encrypted_and_marked_everywhere(cast, run):
    assert ARCHIVE[10:] not in bytes(UploadedCode.objects.get().sealed)
    assert uploads.uploaded_archive(run) == ARCHIVE
    api = calling_as(cast.viewer)
    for shown in (api.ok("GET", f"/runs/{run.pk}"), *api.ok("GET", "/runs")):
        assert (shown["kind"], shown["uploaded"], shown["commit"]) == ("preview", True, "")
    for page in (f"/runs/{run.pk}/", "/stacks/web/", "/stacks/web/runs/"):
        assert "Uploaded code" in read(cast.viewer, page)
    assert Event.objects.get(action="run.requested").details["uploaded"] is True
    assert f"uploaded code for run {run.pk}" in read(cast.admin, "/audit/")


def test_it_outlasts_a_key_rotation(run, settings):
    settings.ENCRYPTION_KEYS = [new_encryption_key(), *settings.ENCRYPTION_KEYS]
    keys_rewrap(actor=SERVER_SHELL)
    settings.ENCRYPTION_KEYS = settings.ENCRYPTION_KEYS[:1]
    assert uploads.uploaded_archive(run) == ARCHIVE


ENDS = {
    "canceled": lambda run: run_cancel(actor=SERVER_SHELL, run=run),
    "failed": lambda run: fail(claim(run)),
    "worker lost": lambda run: job_abandon(job=claim(run)),
    "restored": lambda run: work_void(actor=SERVER_SHELL, source="backup", details={}),
    "stack deleted": lambda run: stack_delete(actor=SERVER_SHELL, stack=run.stack),
}


@pytest.mark.parametrize("end", ENDS)
def test_it_is_deleted_however_the_run_ends(run, end):
    assert UploadedCode.objects.exists()
    ENDS[end](run)
    assert not UploadedCode.objects.exists()


def test_it_is_not_planned_again_as_the_tracked_branch_or_taken_for_the_stacks_status(cast, run):
    Run.objects.update(reason="My experiment")
    fail(claim(run))
    client = as_user(cast.requester)
    assert 'action="/stacks/web/plan/"' not in client.get(f"/runs/{run.pk}/").text
    assert "My experiment" not in client.get(f"/stacks/web/plan/?like={run.pk}").text
    assert calling_as(cast.viewer).listed("/stacks?status=failed", "slug") == []


def test_what_cannot_be_taken_makes_no_run(cast, stack, settings, monkeypatch):
    api = calling_as(cast.requester)
    settings.MAX_UPLOAD_BYTES = 3 * 2**20
    assert api.refusal("POST", CALL, b"PK, a zip") == (422, "invalid")
    assert "limit of 3 MB" in api.call("POST", CALL, ARCHIVE + bytes(3 * 2**20)).json()["detail"]
    for method in ("GET", "POST"):
        assert calling_as(cast.viewer).refusal(method, CALL, b"") == (403, "forbidden")
    assert not Run.objects.exists()
    api.ok("POST", CALL, ARCHIVE.ljust(3 * 2**20, b"\0"))
    monkeypatch.setattr(uploads, "MAX_PER_STACK", 1)
    assert api.refusal("POST", CALL, ARCHIVE) == (409, "busy")


def test_the_terms_name_the_stacks_code_and_progress_names_the_run_ahead(cast, stack):
    api, planned = calling_as(cast.requester), waiting(cast, stack)
    terms = api.ok("GET", CALL)
    assert (terms["repository"], terms["commits"]) == (stack.repository.url, [planned.commit])
    first, second = (api.ok("POST", CALL, ARCHIVE)["id"] for _ in range(2))
    assert api.ok("GET", f"/runs/{second}/progress")["behind"] == first
