from functools import partial

from apps.accounts.tokens import token_create
from apps.core.actor import PORTAL, SERVER_SHELL
from apps.doctor import services
from apps.doctor.models import Health, StoredReport
from apps.runs.checks import check_finish, check_request
from apps.runs.models import Run
from iacportal.tf.doctor.facts import BackendFact
from iacportal.tf.doctor.report import Check, Evidence, Inventory, ModuleEntry, Report
from tests.support.runs import as_user, claim, fail, planning, poll_address, read, words

EVIDENCE = Evidence("<b>size</b> is unknown", "main.tf", 7)
REPORT = Report(
    [
        Check("present", "engine", "Engine", "pass", "It is there."),
        Check("valid", "configuration", "Validation", "fail", "One error.", [EVIDENCE], "Mend it."),
    ],
    Inventory(
        config_files=["main.tf"],
        modules=[
            ModuleEntry("module.vpc", "vpc", 0, "registry", "a/vpc/aws", "", "5.1.0", "m", 1, True)
        ],
    ),
)


def examining(stack):
    return claim(check_request(actor=PORTAL, stack=stack, kind=Run.Kind.DOCTOR))


def finish(job):
    backend = BackendFact("s3", locks=False, encrypted=True)
    check_finish(job, partial(services.report_store, report=REPORT, backend=backend))
    return job.run


def test_the_report_arrives_on_an_open_run_page(cast, stack):
    client = as_user(cast.requester)
    page = client.post("/stacks/web/examine/", follow=True)
    finish(claim(Run.objects.get(kind="doctor")))
    update = client.get(poll_address(page))
    assert "main.tf:7" in words(update, 286)
    assert "Fix: Mend it." in words(update, 286)
    assert "<b>size" not in update.text


def test_the_stack_shows_its_health_and_its_modules(cast, stack):
    assert "Not examined yet" in read(cast.viewer, "/stacks/web/health/")
    finish(examining(stack))
    fail(examining(stack), "The disk is full.")
    for path in ("/stacks/web/", "/stacks/web/health/"):
        page = read(cast.viewer, path)
        assert all(text in page for text in ("1 failed", "One error.", "a/vpc/aws", "5.1.0"))
    assert "ended without a report. The disk is full." in page


def test_checks_do_not_bury_peoples_runs(cast, stack):
    plan = f'href="/runs/{fail(planning(cast, stack)).pk}/"'
    check = f'href="/runs/{finish(examining(stack)).pk}/"'
    client = as_user(cast.requester)
    for path in ("/", "/stacks/", "/stacks/?status=failed", "/stacks/web/", "/stacks/web/runs/"):
        page = client.get(path).text
        assert (plan in page, check in page) == (True, False), path
    assert len(client.get("/").context["mine"]) == 1
    for kind, shown in (("doctor", (False, True)), ("all", (True, True)), ("x", (False, False))):
        page = client.get("/stacks/web/runs/", {"kind": kind}).text
        assert (plan in page, check in page) == shown


def test_only_the_latest_reports_are_kept(cast, stack, monkeypatch):
    monkeypatch.setattr(services, "REPORTS_KEPT", 2)
    first, second, third = (finish(examining(stack)) for _ in range(3))
    assert [report.run for report in StoredReport.objects.all()] == [third, second]
    assert "no longer kept" in read(cast.viewer, f"/runs/{first.pk}/")
    health = Health.objects.get()
    assert (health.run, health.status, health.backend_locks) == (third, "fail", False)
    assert health.checks == {"present": "pass", "valid": "fail"}


def test_the_api_says_when_there_is_no_report_and_refuses_a_plans_options(cast, stack, client):
    token = token_create(actor=SERVER_SHELL, user=cast.requester, name="test")
    headers = {"Authorization": f"Bearer {token}"}
    reply = client.get("/api/v1/stacks/web/doctor", headers=headers)
    assert (reply.status_code, reply.json()["code"]) == (409, "no_report")
    body = {"kind": "doctor", "ref": "next"}
    reply = client.post("/api/v1/stacks/web/runs", body, "application/json", headers=headers)
    assert (reply.status_code, reply.json()["detail"][:4]) == (422, "ref:")
    assert not Run.objects.exists()
