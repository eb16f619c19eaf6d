import pytest

from apps.audit.models import Event
from apps.core.actor import WORKER
from apps.core.errors import Invalid
from apps.inventory.models import Output
from apps.plans.models import Change
from apps.runs.jobs import apply_exit_record, job_abandon
from apps.runs.models import Run
from apps.states.locks import abandoned_locks, lock_of
from apps.verification.applied import tally_of
from apps.verification.convergence import convergence_of
from apps.verification.models import Probe
from apps.verification.probes import probe_save, spec_of
from apps.verification.report import Convergence, ProbeResult, Probing, Report, Unsettled
from apps.verification.selectors import verdicts_of, verification_of
from apps.verification.services import verification_record
from iacportal.probes.errors import Refused
from iacportal.tf.formats.plan import parse_plan
from iacportal.tf.masking.scrubber import Scrubber
from tests.support.runs import MARKUP, applying, as_user, plan_of, planned, read, waiting, words
from tests.support.states import BackendClient, state_file


def save(cast, stack, **values):
    values = {"name": "Shop", "target": "https://shop.example", **values}
    return probe_save(actor=cast.admin.actor, stack=stack, values=values)


def applied(cast, stack):
    job = applying(cast, stack)
    apply_exit_record(actor=WORKER, job=job, exit_code=0)
    job_abandon(job=job)
    return Run.objects.get(pk=job.run_id)


def test_the_verifying_plan_cannot_write_add_to_the_wait_or_leave_a_lock(cast, stack):
    job = applying(cast, stack)
    job.set(lock_refused_at=job.created_at, lock_wait_seconds=7)
    apply_exit_record(actor=WORKER, job=job, exit_code=0)
    engine = BackendClient(job)
    assert engine.lock().status_code == 200
    assert engine.write(state_file()).status_code == 403
    assert verification_of(Run.objects.get(pk=job.run_id)) is None

    job_abandon(job=job)
    job.refresh_from_db()
    assert (lock_of(stack), abandoned_locks().count(), job.lock_wait_seconds) == (None, 0, 7)
    assert engine.read().status_code == 401
    assert (job.run.status, verification_of(job.run)) == ("applied", "unverified")
    assert "No fresh plan or probe is on record" in read(cast.viewer, f"/runs/{job.run_id}/")


def test_verdicts_take_one_query_and_none_without_an_apply(cast, stack, django_assert_num_queries):
    old, new, pending = applied(cast, stack), applied(cast, stack), waiting(cast, stack)
    restless = Convergence(count=1, unsettled=[Unsettled(MARKUP, "update", [MARKUP])])
    verification_record(run=new, report=Report(restless))
    with django_assert_num_queries(1):
        assert verification_of(pending) is None
        assert verdicts_of([old, new, pending]) == {old.pk: "unverified", new.pk: "failed"}
    assert f"{MARKUP} in {MARKUP}" in read(cast.viewer, f"/runs/{new.pk}/")
    assert "Verification failed" in as_user(cast.viewer).get(f"/stacks/{stack.slug}/runs/").text


def test_an_interrupted_apply_of_many_resources_shows_its_trouble_first(cast, stack):
    job = applying(cast, stack)
    first = job.run.changes.get()
    actions = ["create"] * 4997 + ["import", "move"]
    Change.objects.bulk_create(
        Change(
            **{"run": job.run, "section": "resource", "position": n, "card": 0, "action": action},
            **{"address": f"a.b[{n}]", "imports": False, "moves": False},
            diff_json=first.diff_json,
        )
        for n, action in enumerate(actions, 1)
    )
    statuses = {**dict.fromkeys(range(1, 4996), "done"), 4996: "running", 4997: "failed"}
    job.set(
        progress=[
            {"address": f"a.b[{n}]", "action": "create", "status": status, "seconds": 0}
            for n, status in statuses.items()
        ]
    )
    job_abandon(job=job)

    tally = tally_of(Run.objects.get(pk=job.run_id))
    assert tally.counts == {
        "failed": 1,
        "cut_short": 1,
        "not_started": 1,
        "unconfirmed": 2,
        "done": 4995,
    }
    page = read(cast.viewer, f"/runs/{job.run_id}/")
    assert "a.b[4997] create: failed a.b[4996] create: cut short" in page
    assert "And 4980 more" in page


def test_only_real_changes_are_unsettled_and_their_secrets_stay_hidden():
    hidden = {"before_sensitive": {"env": True}, "after_sensitive": {"env": True}}
    plan = plan_of(
        planned(
            "a.noise",
            "update",
            {"tags": None, "doc": '{"a":1,"b":2}'},
            {"tags": {}, "doc": '{"b":2,"a":1}'},
        ),
        planned("a.quiet", "no-op", {"x": 1}, {"x": 1}),
        planned("a.looked_up", "read", None, {}),
        planned("a.tagged", "update", {"tags": {"At": "1"}}, {"tags": {"At": "2"}}),
        planned("a.unknown", "update", {"at": None}, {}, after_unknown={"at": True}),
        planned("a.secret", "update", {"env": {"KEY": "1"}}, {"env": {"KEY": "2"}}, **hidden),
        planned("a.vanishing", "create", None, {"x": 1}),
        resource_drift=[planned("a.quiet", "update", {"x": 0}, {"x": 1})],
        output_changes={"now": {"actions": ["update"]}, "same": {"actions": ["no-op"]}},
    )
    found = convergence_of(parse_plan(plan), Scrubber())
    assert {each.address: each.attributes for each in found.unsettled} == {
        "a.tagged": ["tags.At"],
        "a.unknown": ["at"],
        "a.secret": ["env"],
        "a.vanishing": [],
    }
    assert (found.count, found.changing_outputs) == (4, ["now"])


@pytest.mark.parametrize(
    ("values", "field", "cause"),
    [
        ({"name": " "}, "name", "a name"),
        ({"target": "shop.example"}, "target", "must be a URL"),
        ({"target": "http://127.1/"}, "target", "IACPORTAL_PROBE_LOOPBACK"),
        ({"target": "https://${var.host}/"}, "target", "output.NAME"),
        ({"target": "https://a.example/${output.key}"}, "target", "key is sensitive"),
        ({"kind": "tcp", "target": "db:5432", "expect_text": "x"}, "expect_text", "HTTP probes"),
        ({"kind": "dns", "target": "db", "expect_address": "db"}, "expect_address", "IP address"),
        ({"deadline_seconds": 601}, "deadline_seconds", "1 to 600"),
    ],
)
def test_a_bad_probe_is_refused_with_its_cause(cast, stack, values, field, cause):
    Output.objects.create(stack=stack, name="key", sensitive=True)
    with pytest.raises(Invalid, match=cause) as refusal:
        save(cast, stack, **values)
    assert (refusal.value.field, stack.probes.count()) == (field, 0)


def test_names_are_unique_and_probes_are_limited(cast, stack):
    for number in range(Probe.MAX_PER_STACK):
        save(cast, stack, name=str(number))
    with pytest.raises(Invalid, match="of this name"):
        save(cast, stack, name="0")
    with pytest.raises(Invalid, match="at most 20"):
        save(cast, stack)


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ({"sensitive": True}, "is sensitive"),
        ({"value_json": '"https://a.example/(sensitive)"'}, "holds a secret"),
        ({"value_json": '["a"]'}, "not a string"),
        ({"value_json": '"not a URL"'}, "must be a URL"),
        ({"name": "other"}, "no output named url"),
    ],
)
def test_an_output_that_does_not_fit_is_a_clear_error(cast, stack, output, cause):
    probe = save(cast, stack, target="${output.url}")
    Output.objects.create(**{"stack": stack, "name": "url", "sensitive": False, **output})
    with pytest.raises(Refused, match=cause):
        spec_of(probe)


def test_an_admin_adds_changes_and_deletes_a_probe_on_its_page(cast, stack):
    admin, page = as_user(cast.admin), f"/stacks/{stack.slug}/settings/probes/"
    fields = {"name": "<b>Db</b>", "kind": "tcp", "target": "db", "expect_status": 204}
    fields |= {"retries": 1, "pause_seconds": 1, "deadline_seconds": 9}
    assert "a host and a port" in words(admin.post(f"{page}new/", fields), 422)
    fields["target"] = "db:5432"
    assert "<b>Db</b> TCP db:5432" in words(admin.post(f"{page}new/", fields, follow=True))
    probe = stack.probes.get()
    admin.post(f"{page}{probe.pk}/", fields | {"retries": 2})
    assert "No probes" in words(admin.post(f"{page}{probe.pk}/delete/", follow=True))

    added, changed, deleted = Event.objects.filter(action__startswith="probe.")
    assert (added.action, deleted.action) == ("probe.added", "probe.deleted")
    assert changed.details["changes"] == {"retries": {"before": 1, "after": 2}}


@pytest.mark.parametrize(
    ("unsettled", "passed", "has_clean_plan", "passes_now", "is_made_good"),
    [
        (1, True, True, None, True),
        (1, True, False, True, False),
        (0, False, False, True, True),
        (0, False, True, None, False),
        (0, False, True, False, False),
        (1, False, False, True, False),
        (1, False, True, True, True),
    ],
)
def test_a_failure_is_made_good_once_each_failed_part_passes(
    unsettled, passed, has_clean_plan, passes_now, is_made_good
):
    def probing(passed):
        return Probing(results=[ProbeResult("Shop", "http", "a.test", passed, "")])

    report = Report(Convergence(count=unsettled), probing(passed))
    again = None if passes_now is None else probing(passes_now)
    assert report.is_made_good(has_clean_plan=has_clean_plan, probed_again=again) is is_made_good
