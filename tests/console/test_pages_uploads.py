import json
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db.models import F
from django.test import Client

from apps.plans.models import Change, Upload
from apps.plans.uploads import upload_create, uploads_expire
from apps.runs.models import Run
from tests.support.runs import MARKUP, as_user, plan_of, planned, read, words

DATABASE = {"engine": "postgres", "password": "made-up-secret"}
PLAN = plan_of(
    planned("aws_db_instance.orders", "delete", DATABASE, before_sensitive={"password": True})
)


def send(client, content, name="plan.json", **options):
    file = SimpleUploadedFile(name, content)
    return client.post("/uploads/", {"plan": file}, follow=True, **options)


def test_a_plan_is_reviewed_and_only_its_masked_review_is_kept(cast, settings, tmp_path):
    settings.FILE_UPLOAD_TEMP_DIR = tmp_path / "spooling here would fail"
    client = as_user(cast.outsider)
    page = send(client, PLAN + b" " * 2 * settings.FILE_UPLOAD_MAX_MEMORY_SIZE)
    assert "It can never be applied" in words(page)
    assert "Critical resource deleted or replaced" in words(page)
    assert "made-up-secret" not in page.text + str(list(Change.objects.values()))
    assert not Run.objects.exists()
    assert "plan.json 1 destroy" in read(cast.outsider, "/uploads/")
    assert "plan.json 1 destroy" not in read(cast.admin, "/uploads/")

    client.post(f"/uploads/{Upload.objects.get().pk}/delete/")
    assert not Change.objects.exists()


def test_what_is_not_a_plan_is_named(cast):
    client = as_user(cast.viewer)
    for content, name in [
        (b'{"version": 4, "serial": 1, "lineage": "x"}', "a state file"),
        (b"PK\x03\x04", "a binary plan file"),
        (PLAN[:-9], "JSON that is cut off"),
        (b"", "an empty file"),
    ]:
        assert f"This is {name}" in words(send(client, content), 422)
    assert "Choose a file" in words(client.post("/uploads/"), 422)
    assert not Upload.objects.exists()


def test_a_file_past_the_limit_is_refused_unread(cast):
    page = send(as_user(cast.viewer), PLAN, CONTENT_LENGTH=str(51 * 2**20))
    assert "larger than the limit of 50 MB" in words(page, 413)


def test_an_upload_needs_the_forms_token(cast):
    client = Client(enforce_csrf_checks=True)
    client.force_login(cast.viewer)
    assert "came from another site" in words(send(client, PLAN), 403)


def test_odd_text_stays_text(cast):
    plan = plan_of(planned("a.b\0", "create", after={"text": f"{MARKUP}\n\0"}))
    page = send(as_user(cast.viewer), plan.decode().encode("utf-16"), name=MARKUP[:-3])
    assert "<img src=x" not in page.text
    assert MARKUP in words(page)


@pytest.mark.parametrize("flag", [{"errored": True}, {"complete": False}])
def test_an_incomplete_plan_says_so(cast, flag):
    plan = json.dumps(json.loads(PLAN) | flag).encode()
    assert "This plan is incomplete." in words(send(as_user(cast.viewer), plan))


def test_old_and_surplus_uploads_go(cast):
    theirs = upload_create(owner=cast.admin, name="theirs", plan_json=PLAN)
    for number in range(21):
        upload_create(owner=cast.viewer, name=f"plan {number}", plan_json=plan_of())
    assert (cast.viewer.uploads.count(), cast.viewer.uploads.last().name) == (20, "plan 1")

    cast.admin.uploads.update(created_at=F("created_at") - timedelta(days=7))
    assert as_user(cast.admin).get(f"/uploads/{theirs.pk}/").status_code == 404
    uploads_expire()
    assert (Upload.objects.count(), Change.objects.count()) == (20, 0)
