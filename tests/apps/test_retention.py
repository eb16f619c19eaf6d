import pytest
import time_machine
from django.contrib.sessions.models import Session
from django.core.files.base import ContentFile
from django.core.files.storage import storages

from apps.approvals.services import run_refresh
from apps.audit.models import Event
from apps.audit.services import chain_first_break
from apps.core.actor import PORTAL, SERVER_SHELL
from apps.core.errors import Conflict
from apps.drills.services import drill_request
from apps.githosts.models import Connection, Push
from apps.governance.models import Rollup
from apps.governance.periods import Period
from apps.governance.report import report_of
from apps.governance.rollups import rollups_update
from apps.notifications.models import Notice
from apps.plans.code import code_store
from apps.plans.models import StoredCode
from apps.receipts.models import Receipt
from apps.receipts.services import receipt_issue
from apps.repairs.models import OperationState
from apps.repairs.operations import restore_request
from apps.retention import pruning
from apps.retention.pruning import PASS_EVERY_SECONDS, Pruner
from apps.retention.rules import PRUNED_LOG
from apps.runs.models import LogChunk
from apps.runs.services import run_cancel
from apps.stacks.models import Stack
from apps.states.models import StateLock, StateVersion
from apps.states.recovery import rescued_state_export, state_rescue
from apps.states.versions import changes_shared_outputs, held_version, snapshot_store
from iacportal.tf.code_diff.model import CodeDiff
from tests.support import figures_history
from tests.support.receipts import abandoned, applied
from tests.support.retention import (
    ago,
    days_pass,
    furnished,
    keep,
    kept_serials,
    leave_file,
    prune,
    shipped,
    stored_names,
    version,
    write,
)
from tests.support.runs import applying, approved, read, waiting
from tests.support.s3 import S3_STORAGE, empty_bucket
from tests.support.states import state_file, store_state


@pytest.fixture(autouse=True)
def folder(settings, tmp_path):
    bundles = {**settings.STORAGES["bundles"], "OPTIONS": {"location": tmp_path / "bundles"}}
    settings.STORAGES = {**settings.STORAGES, "bundles": bundles}
    return tmp_path / "bundles"


@pytest.fixture
def old(cast, stack):
    run = shipped(cast, stack)
    write(run, 1, 2, 3, 4, 5)
    days_pass(40)
    return run


def log_of(run):
    return "".join(run.log_chunks.values_list("text", flat=True))


def prunings():
    return [event.details for event in Event.objects.filter(action="retention.pruned")]


def test_nothing_goes_until_the_days_are_set(old, stack):
    days_pass(4000)
    assert not prune()
    assert "Plan: 1 to add." in log_of(old)
    assert stored_names() == {f"run-{old.pk}.bundle"}
    assert kept_serials(stack) == [1, 2, 3, 4, 5]
    assert prunings() == []


@pytest.mark.parametrize(
    ("setting", "counts"),
    [
        ("KEEP_LOGS_DAYS", {"logs": 1}),
        ("KEEP_BUNDLES_DAYS", {"bundles": 1}),
        ("KEEP_STATE_DAYS", {"state_versions": 3}),
    ],
)
def test_each_setting_prunes_its_own_once_and_on_the_record(old, stack, settings, setting, counts):
    settings.KEEP_STATE_VERSIONS = 2
    for days in (41, 10**12):
        setattr(settings, setting, days)
        assert not prune()
    setattr(settings, setting, 39)

    assert pruning.due_counts() == counts
    assert prune() == counts
    assert not prune()

    assert prunings() == [counts]
    assert (log_of(old) == PRUNED_LOG) == ("logs" in counts)
    assert (not stored_names()) == ("bundles" in counts)
    assert kept_serials(stack) == ([4, 5] if "state_versions" in counts else [1, 2, 3, 4, 5])


def test_diffs_of_code_go_with_the_bundles_and_unsigned_comparisons_sooner(cast, stack, settings):
    first = waiting(cast, stack)
    runs = [waiting(cast, stack), approved(cast, stack), waiting(cast, stack)]
    for run in runs:
        code_store(run=run, since_apply=CodeDiff(), since_earlier=[CodeDiff(base_run=first.pk)])
        run_refresh(run)

    def kept():
        return [StoredCode.objects.filter(run=run).count() for run in runs]

    assert (prune()["code_comparisons"], kept()) == (1, [1, 2, 2])
    days_pass(40)
    settings.KEEP_BUNDLES_DAYS = 41
    assert not prune()
    settings.KEEP_BUNDLES_DAYS = 39
    assert (pruning.due_counts(), prune(), kept()) == (*[{"code_diffs": 3}] * 2, [0, 0, 2])
    assert "pruned" in read(cast.viewer, f"/runs/{runs[0].pk}/code/")


def test_figures_receipts_and_the_audit_chain_are_untouched(cast, stack, settings):
    runs = [shipped(cast, stack) for _ in range(2)]
    write(runs[0], 1, 2, 3)
    days_pass(40)
    for serial in range(4, 9):
        seen_at = ago(45 - serial)
        seen_by = figures_history.planned(stack, seen_at)
        snapshot_store(run=seen_by, content=state_file(serial))
        figures_history.dated(version(stack, serial), created_at=seen_at)

    def evidence():
        Rollup.objects.all().delete()
        while not rollups_update():
            pass
        report = report_of(Stack.objects.all(), Period.last_days(90, "UTC"))
        assert any(reading.value for reading in report.readings.values())
        figures = (report.readings, report.rules, report.approvers, report.stacks)
        return repr(figures), list(Receipt.objects.values())

    before, events = evidence(), list(Event.objects.values())
    keep(settings)
    assert prune() == {"logs": 2, "bundles": 2, "state_versions": 5}

    assert evidence() == before
    assert len(before[1]) == 2
    assert list(Event.objects.values()[: len(events)]) == events
    assert chain_first_break() is None
    # Serial 3 is what the portal's own backend serves.
    assert kept_serials(stack) == [3, 7, 8]


def test_a_version_ages_from_when_it_was_replaced(old, stack, settings):
    keep(settings)
    write(old, 6, 7, 8)
    prune()
    assert kept_serials(stack) == [5, 6, 7, 8]


def test_serials_never_go_back(old, stack, settings):
    content = version(stack, 1).read()
    keep(settings)
    prune()
    for earlier in (content, state_file(2), state_file(4)):
        with pytest.raises(Conflict):
            store_state(old, earlier)
    write(old, 6)
    assert held_version(stack).serial == 6
    assert StateVersion.objects.count() == 6
    assert changes_shared_outputs(version(stack, 4))


def test_a_run_that_has_not_ended_keeps_everything(cast, stack, settings):
    run = furnished(waiting(cast, stack))
    write(run, 1, 2, 3, 4)
    leave_file(f"run-{run.pk}_aB3dE9z.bundle", days_old=40)
    days_pass(40)
    keep(settings)
    assert not prune()


def test_a_run_keeps_everything_until_it_has_its_receipt(cast, stack, settings):
    run = furnished(applied(cast, stack))
    write(run, 1, 2, 3)
    days_pass(40)
    keep(settings)
    assert not prune()
    receipt_issue(actor=PORTAL, run=run)
    assert prune() == {"logs": 1, "bundles": 1, "state_versions": 1}


def test_a_version_stays_while_a_restore_or_a_drill_needs_it(old, cast, stack, settings):
    asking = {"actor": cast.requester.actor, "stack": stack}
    restore = restore_request(**asking, version_id=version(stack, 1).pk, reason="Undo")
    rehearsed = OperationState(stack=stack, operation=restore.state_operation, purpose="rehearsed")
    rehearsed.seal(state_file(6))
    rehearsed.save()
    drill = drill_request(**asking, version_id=version(stack, 3).pk)
    keep(settings)
    prune()
    assert kept_serials(stack) == [1, 3, 4, 5]

    for run in (restore, drill):
        run_cancel(actor=cast.requester.actor, run=run)
    assert prune() == {"state_versions": 2}
    days_pass(31)
    assert prune() == {"operation_states": 1}


def test_a_stack_keeps_its_states_until_its_rescued_one_is_dealt_with(cast, stack, settings):
    earlier, job = shipped(cast, stack), applying(cast, stack)
    write(earlier, 1, 2, 3)
    state_rescue(job=job, content=state_file(4))
    run = furnished(abandoned(job))
    receipt_issue(actor=PORTAL, run=run)
    days_pass(40)
    keep(settings)

    assert prune() == {"logs": 1, "bundles": 1}
    assert "Plan: 1 to add." in log_of(run)

    job.set(recovered_at=ago(0))
    assert prune() == {"logs": 1, "bundles": 1, "state_versions": 1}
    assert rescued_state_export(actor=SERVER_SHELL, run_id=run.pk) == state_file(4)

    days_pass(31)
    assert prune() == {"rescued_states": 1}
    with pytest.raises(Conflict, match=f"rescued from run {run.pk} was pruned"):
        rescued_state_export(actor=SERVER_SHELL, run_id=run.pk)


def test_only_old_unnamed_files_with_the_portals_naming_are_swept(cast, stack):
    leave_file("run-999999.bundle", days_old=2)
    assert not prune(), "A database without runs may be waiting for its restore"

    run = shipped(cast, stack)
    storages["bundles"].delete(f"run-{run.pk}.bundle")
    own = ("notes.txt", "run-1.bundle.bak", "my-run-1.bundle", f"run-{run.pk}.bundle")
    kept = {leave_file(name, days_old=400) for name in own}
    kept.add(leave_file("run-999998.bundle", days_old=0.9))
    leave_file(f"run-{run.pk}.bundle", days_old=2)

    assert pruning.due_counts() == prune() == {"stray_bundles": 2}
    assert stored_names() == kept


def test_a_stray_that_is_rewritten_or_gone_before_its_turn_is_passed_over(old, folder, monkeypatch):
    monkeypatch.setattr(pruning, "BATCH", 1)
    _, rewritten, gone = (leave_file(f"run-99999{n}.bundle", days_old=2) for n in range(3))
    batches = pruning.batches_prune(actor=PORTAL)
    assert next(batches) == {"stray_bundles": 1}

    (folder / rewritten).write_bytes(b"a new run's, as S3 would store it")
    (folder / gone).unlink()

    assert not list(batches)
    assert stored_names() == {f"run-{old.pk}.bundle", rewritten}


def test_bundles_are_pruned_in_s3_too(cast, stack, settings, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with empty_bucket() as options:
        in_s3 = {"BACKEND": S3_STORAGE, "OPTIONS": options}
        settings.STORAGES = {**settings.STORAGES, "bundles": in_s3}
        shipped(cast, stack)
        days_pass(40)
        with time_machine.travel(ago(2)):
            storages["bundles"].save("run-999998.bundle", ContentFile(b"old stray"))
        storages["bundles"].save("run-999999.bundle", ContentFile(b"new stray"))
        keep(settings)
        assert prune() == {"logs": 1, "bundles": 1, "stray_bundles": 1}
        assert stored_names() == {"run-999999.bundle"}


def test_storage_out_of_reach_holds_up_only_bundles(old, stack, settings, folder):
    folder.rename(folder.with_name("away"))
    folder.write_text("not a folder")
    keep(settings)
    with pytest.raises(Conflict, match="IACPORTAL_BUNDLE_STORAGE_OPTIONS"):
        prune()
    assert prunings() == [{"logs": 1, "state_versions": 3}]

    folder.unlink()
    folder.with_name("away").rename(folder)
    assert prune() == {"bundles": 1}
    assert not stored_names()


def test_sessions_notifications_and_pushes_are_swept_without_being_asked(cast, stack, repository):
    for key, days in (("expired", 1), ("live", -1)):
        Session.objects.create(session_key=key, expire_date=ago(days))
    lock = StateLock.objects.create(stack=stack, job=applying(cast, stack), lock_id="held")
    notices = {
        "old": (91, "sent", 91),
        "recent": (89, "sent", 89),
        "pending": (91, "pending", 91),
        "retried": (91, "failed", 1),
        f"lock:{lock.pk}": (91, "sent", 91),
    }
    for key, (days, status, tried) in notices.items():
        notice = Notice.objects.create(key=key, content={}, happened_at=ago(days))
        notice.deliveries.create(user=cast.viewer, status=status, attempted_at=ago(tried))
    connection = Connection.objects.create(repository=repository, kind="github")
    for days in (29, 31):
        figures_history.dated(connection.pushes.create(after=str(days)), received_at=ago(days))

    assert prune() == {"browser_sessions": 1, "notifications": 1, "pushes": 1}

    assert Session.objects.get().pk == "live"
    assert set(Notice.objects.values_list("key", flat=True)) == notices.keys() - {"old"}
    assert Push.objects.get().after == "29"


def test_the_scheduler_takes_a_batch_at_a_time_and_then_rests_for_an_hour(
    old, stack, settings, monkeypatch, django_assert_num_queries
):
    monkeypatch.setattr(pruning, "BATCH", 2)
    keep(settings)
    now = 0
    pruner = Pruner(lambda: now)
    for _ in range(2):
        pruner.batch_prune()
    assert prunings() == [{"logs": 1, "state_versions": 2}]
    for _ in range(3):
        pruner.batch_prune()
    assert prunings()[1:] == [{"state_versions": 1}, {"bundles": 1}]

    old.log_chunks.create(text="A late line.\n")
    now = PASS_EVERY_SECONDS - 1
    with django_assert_num_queries(0):
        for _ in range(2):
            pruner.batch_prune()
    now += 1
    for _ in range(2):
        pruner.batch_prune()
    assert LogChunk.objects.get().text == PRUNED_LOG
