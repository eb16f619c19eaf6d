"""Each run whose apply started ends with one signed record of what the portal knows."""

import hashlib
import json

import msgspec
import pytest

from apps.accounts.models import Role, User
from apps.approvals.services import run_approve
from apps.approvals.starting import apply_start
from apps.audit import signing
from apps.audit.models import Event, SigningKey
from apps.core.actor import WORKER
from apps.core.errors import Conflict
from apps.inventory.models import Inventory
from apps.plans.models import SealedPlan
from apps.receipts import services
from apps.receipts.models import Receipt
from apps.receipts.services import receipt_fetch, receipts_catch_up
from apps.repairs.performing import operation_perform
from apps.repairs.services import repair_request
from apps.runs.jobs import apply_exit_record
from apps.states.versions import snapshot_store, version_append, version_prepare
from iacportal import signed
from iacportal.tf.policy.findings import Finding
from tests.support.cast import make_user
from tests.support.receipts import abandoned, applied, queued, said_of, started
from tests.support.runs import applying, approved, fail, finish_plan, planning, waiting

EMPTY = {"lineage": "", "serial": 0}


def state_at(serial):
    return json.dumps({"version": 4, "lineage": "line", "serial": serial, "resources": []}).encode()


def on_own_backend(job):
    plan = job.run.sealed_plan
    backend = msgspec.structs.replace(plan.manifest.backend, in_portal=False)
    text = msgspec.structs.replace(plan.manifest, backend=backend).encode()
    SealedPlan.objects.filter(pk=plan.pk).update(manifest_json=text)
    return job


def test_a_receipt_names_what_was_approved_and_by_whom(cast, stack, settings):
    found = [Finding("open-ingress", "review", "a.b", "Open"), Finding("fmt", "notice", "", "Ugly")]
    run = waiting(cast, stack, findings=found)
    leaver = make_user("leaver", Role.APPROVER)
    accepted = {"acknowledge": ["open-ingress"], "reason": "Fine"}
    run_approve(actor=leaver.actor, run=run, digest=run.digest, **accepted)
    User.objects.filter(pk=leaver.pk).update(is_active=False)
    job = started(cast, run, reason="A public site")
    for serial in (1, 2):
        version = version_prepare(run=run, content=state_at(serial))
        version_append(actor=WORKER, run=run, version=version)
    run = abandoned(job, exit_code=0)
    User.objects.filter(pk=cast.approver2.pk).update(is_active=False, username="gone")
    head = Event.objects.last()

    document = receipt_fetch(run=run).document
    said = signed.verify(document, kind="receipt", key=signing.public_key())

    place = [said[name] for name in ("portal", "stack", "environment", "run", "commit")]
    assert place == [settings.PORTAL_URL, "web", "prod", run.pk, "c0ffee12" * 5]
    assert hashlib.sha256(said["manifest"].encode()).hexdigest() == said["digest"] == run.digest
    assert (said["summary"]["create"], said["requester"]["name"]) == (1, "requester")
    assert [(a["name"], a["acknowledged"], a["reason"]) for a in said["approvers"]] == [
        (name, ["open-ingress"], "A public site") for name in ("approver1", "approver2")
    ]
    assert [(rule["rule"], rule["acknowledged_by"]) for rule in said["rules"]] == [
        ("open-ingress", ["approver1", "approver2"]),
        ("fmt", []),
    ]
    assert (said["state_before"], said["state_after"]) == (EMPTY, {"lineage": "line", "serial": 2})
    assert (said["result"], said["exit_code"], said["verification"]) == ("applied", 0, "unverified")
    assert said["audit"] == {"sequence": head.sequence, "hash": head.hash}
    issued = Event.objects.get(action="receipt.issued")
    assert issued.details["sha256"] == hashlib.sha256(document.encode()).hexdigest()


def test_no_receipt_until_an_apply_has_started_and_ended(cast, stack):
    for run in (fail(planning(cast, stack)), approved(cast, stack), applying(cast, stack).run):
        with pytest.raises(Conflict, match="has no receipt"):
            receipt_fetch(run=run)
    receipts_catch_up()
    assert not Receipt.objects.exists()


def test_an_apply_that_outlives_its_worker_gets_a_second_receipt(cast, stack):
    job = applying(cast, stack)
    run = abandoned(job)
    receipts_catch_up()
    first = Receipt.objects.get().document
    said = said_of(run)
    assert (said["result"], said["exit_code"], said["state_after"]) == ("interrupted", None, None)

    apply_exit_record(actor=WORKER, job=job, exit_code=0)
    receipts_catch_up()

    assert Receipt.objects.count() == 2
    assert receipt_fetch(run=run, number=1).document == first
    second = said_of(run)
    assert (second["number"], second["result"], second["state_after"]) == (2, "applied", EMPTY)
    earlier = {"number": 1, "result": "interrupted", "issued_at": said["issued_at"]}
    assert second["supersedes"] == earlier


@pytest.mark.parametrize("read_back", ["never", "changed", "unchanged"])
def test_an_own_backends_state_is_known_only_if_it_was_read_back(cast, stack, read_back):
    run = waiting(cast, stack)
    snapshot_store(run=run, content=state_at(4))
    inventory = Inventory.objects.create(stack=stack, lineage="line", serial=4, resource_count=0)
    job = on_own_backend(started(cast, run))
    if read_back == "changed":
        snapshot_store(run=run, content=state_at(5))
    elif read_back == "unchanged":
        inventory.save()
    after = said_of(abandoned(job, exit_code=0))["state_after"]
    assert (after and after["serial"]) == {"never": None, "changed": 5, "unchanged": 4}[read_back]


def test_an_emergency_repair_has_a_receipt_whose_digest_can_be_recomputed(cast, stack):
    abandoned(applying(cast, stack))
    run = repair_request(actor=cast.requester.actor, stack=stack, reason="Checked", emergency=True)
    job = queued(cast, run, [cast.approver1])
    assert operation_perform(job, job.run.state_operation)
    said = said_of(abandoned(job))
    assert (said["kind"], said["operation"], said["emergency"]) == ("repair", "confirm_state", True)
    assert hashlib.sha256(said["manifest"].encode()).hexdigest() == said["digest"] == run.digest
    assert (len(said["approvers"]), said["verification"]) == (1, None)


def test_thousands_of_findings_hide_no_rule_that_needed_review(cast, stack):
    found = [Finding("common", "review", f"a.b[{n}]", "x" * 2000) for n in range(3000)]
    found += [Finding(f"rare-{n}", "review", "a.b", "Rare") for n in range(250)]
    found += [Finding(f"lint-{n}", "notice", "", "Untidy") for n in range(500)]
    job = queued(cast, finish_plan(planning(cast, stack), findings=found))
    assert apply_start(job)
    document = receipt_fetch(run=abandoned(job, exit_code=0)).document
    said = json.loads(document)["content"]
    needed_review = {r["rule"]: r["count"] for r in said["rules"] if r["level"] == "review"}
    assert needed_review == {"common": 3000} | {f"rare-{n}": 1 for n in range(250)}
    assert (said["finding_count"], len(said["findings"])) == (3750, 200)
    assert len(document) < 150_000


def test_catching_up_goes_in_batches_and_then_costs_two_queries(
    cast, stack, monkeypatch, django_assert_num_queries
):
    monkeypatch.setattr(services, "BATCH_RUNS", 2)
    runs = [applied(cast, stack) for _ in range(3)]
    counts = []
    for _ in range(3):
        receipts_catch_up()
        counts.append(Receipt.objects.count())
    assert counts == [2, 3, 3]
    assert [run.receipts.count() for run in runs] == [1, 1, 1]
    with django_assert_num_queries(2):
        receipts_catch_up()


def test_a_receipt_that_could_not_be_signed_is_tried_again(cast, stack):
    signing.public_key()
    wrapped = SigningKey.objects.get().wrapped
    SigningKey.objects.update(wrapped="damaged")
    run = applied(cast, stack)
    receipts_catch_up()
    assert not Receipt.objects.exists()
    SigningKey.objects.update(wrapped=wrapped)
    receipts_catch_up()
    assert run.receipts.get().result == "applied"
