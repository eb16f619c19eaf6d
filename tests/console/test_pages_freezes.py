from datetime import timedelta

from django.utils import timezone

from apps.accounts.tokens import token_create
from apps.approvals.services import apply_request, run_approve
from apps.approvals.starting import apply_start
from apps.core.actor import SERVER_SHELL
from apps.policies.models import Freeze
from apps.runs.models import Run
from tests.support.runs import MARKUP, approved, as_user, claim, fail, finish_plan, read, words


def test_a_freeze_is_declared_shown_where_it_holds_people_up_and_lifted(cast, stack):
    run, admin = approved(cast, stack), as_user(cast.admin)
    tomorrow = f"{timezone.localtime() + timedelta(days=1):%Y-%m-%dT%H:%M}"
    form = {"scope": "environment prod", "reason": MARKUP, "ends_at": tomorrow}
    assert admin.post("/freezes/once/", form).status_code == 302
    for path in ("/freezes/", "/approvals/", "/stacks/web/", f"/runs/{run.pk}/"):
        assert MARKUP in read(cast.requester, path)
    assert MARKUP not in read(cast.outsider, "/freezes/")
    admin.post(f"/freezes/{Freeze.objects.get().pk}/lift/")
    assert "You can apply it" in read(cast.requester, f"/runs/{run.pk}/")


def test_a_recurring_freeze_is_explained_and_a_bad_one_is_named(cast):
    form = {"scope": "environment dev", "reason": "Weekend", "time_zone": "Asia/Tokyo", "hours": 64}
    admin = as_user(cast.admin)
    assert "Bad hour" in words(
        admin.post("/freezes/recurring/", form | {"cron": "0 25 * * 5"}), 422
    )
    admin.post("/freezes/recurring/", form | {"cron": "0 16 * * FRI"})
    assert "At 16:00 on Friday (Asia/Tokyo), for 64 h" in read(cast.viewer, "/freezes/")


def test_the_api_declares_lists_and_lifts_a_freeze(cast, stack, client):
    token = token_create(actor=SERVER_SHELL, user=cast.admin, name="test")
    call = {"content_type": "application/json", "headers": {"Authorization": f"Bearer {token}"}}
    body = {"stack": "web", "reason": "Migration"}
    assert client.post("/api/v1/freezes", body, **call).status_code == 422
    made = client.post("/api/v1/freezes", body | {"cron": "0 * * * *", "hours": 1}, **call).json()
    assert (made["stack"], made["environment"], made["in_force"]) == ("web", None, True)
    assert [each["id"] for each in client.get("/api/v1/freezes", **call).json()] == [made["id"]]
    assert client.delete(f"/api/v1/freezes/{made['id']}", **call).status_code == 204
    assert client.get("/api/v1/freezes", **call).json() == []


def test_an_emergency_is_marked_and_stays_open_until_it_is_reviewed(cast, stack):
    form = {"mode": "normal", "reason": "Down", "emergency": "on", "targets": "a.b\r\n\r\nc.d"}
    as_user(cast.requester).post("/stacks/web/plan/", form)
    run = finish_plan(claim(Run.objects.get()))
    page = f"/runs/{run.pk}/"
    assert "It covers only a.b, c.d" in read(cast.approver1, page)
    for path in ("/", "/approvals/", "/stacks/", "/stacks/web/", "/stacks/web/runs/"):
        assert "Emergency" in read(cast.viewer, path)
    run_approve(actor=cast.approver1.actor, run=run, digest=run.digest)
    job = claim(apply_request(actor=cast.requester.actor, run=run, digest=run.digest))
    apply_start(job)
    job.run.refresh_from_db()
    fail(job)
    assert "Emergencies that await review" in read(cast.approver2, "/")
    assert "another approver must review it" in read(cast.approver1, page)
    as_user(cast.approver2).post(f"{page}emergency-review/", {"note": MARKUP})
    assert f"approver2 reviewed it just now: {MARKUP}" in read(cast.viewer, page)
    assert "await review" not in read(cast.approver2, "/")
