"""A large fleet with a year of history, loaded straight into PostgreSQL.

Stacks are named `stack-0001` and so on, teams `team-01`, tags `tag-01` and people `person-01`.
"""

from contextlib import contextmanager
from unittest.mock import patch

import msgspec
from django.db import connection, transaction
from django.utils import timezone

from apps.accounts.models import Team, User
from apps.approvals.models import Decision, EmergencyReview
from apps.doctor.models import Appointment
from apps.drift.models import CheckResult, Incident, Watch
from apps.governance.punctuality import punctuality_sample
from apps.governance.rollups import rollups_update
from apps.inventory.models import Inventory, Resource
from apps.plans.models import Finding
from apps.runs.models import Job, Run, Transition
from apps.stacks.models import Environment, Repository, Stack, Tag
from apps.verification.models import Verification
from apps.verification.report import Convergence, Report
from iacportal.tf.review.drift_check import Evidence
from tests.support.runs import change, waiting

TEAMS, TAGS, PEOPLE, RESOURCES_PER_STACK = 25, 12, 40, 25

# Of 100 runs: (kind, status, how many).
MIX = (
    ("plan", "applied", 36),
    ("plan", "no_changes", 10),
    ("plan", "stale", 5),
    ("plan", "failed", 4),
    ("plan", "rejected", 2),
    ("plan", "blocked", 2),
    ("plan", "canceled", 2),
    ("plan", "discarded", 1),
    ("preview", "finished", 12),
    ("drift", "finished", 25),
    ("drift", "failed", 1),
)

_STORY = """
    CREATE TEMPORARY TABLE story AS
    WITH drawn AS (
        SELECT n, 1 + floor(random() * 100)::int AS fate, random() AS luck, random() AS size,
            (%(stacks)s::int[])[1 + floor(random() ^ 1.4 * %(count)s)::int] AS stack,
            1 + floor(random() ^ 2 * %(people)s)::int AS person,
            %(now)s - interval '365 days' + interval '364.8 days' * n / %(runs)s AS asked
        FROM generate_series(1, %(runs)s) n
    ), planned AS (
        SELECT nextval('runs_run_id_seq') AS id, *,
            (%(kinds)s::text[])[fate] AS kind, (%(statuses)s::text[])[fate] AS status,
            asked + interval '20 s' * size ^ 3 AS claimed,
            asked + interval '30 s' + interval '200 s' * size ^ 2 AS ready,
            asked + interval '5 min' + interval '4 h' * random() ^ 3 AS decided
        FROM drawn
    )
    SELECT *,
        status = 'applied' OR (kind = 'plan' AND status = 'failed' AND luck < 0.4) AS applies,
        status = 'applied' OR (kind = 'plan' AND status IN ('failed', 'stale') AND luck < 0.4)
            AS approved,
        decided + interval '40 s' + interval '10 min' * size ^ 2 AS done
    FROM planned
"""
_ENDED = "CASE WHEN applies THEN done WHEN status IN ('stale', 'rejected', 'discarded') "
_ENDED += "THEN decided + interval '1 s' ELSE ready END"
_HAS_DIFF = "(applies OR status IN ('stale', 'rejected', 'discarded'))"
_DIGEST = "md5(id::text) || md5(n::text)"
_IS_EMERGENCY = "(applies AND n % 300 = 0)"


def make_big_fleet(cast, *, stacks=2000, runs=200_000, waiting_runs=40):
    """Returns the stacks. Call `roll_up` next, unless a scheduler is to do that."""
    with transaction.atomic():
        people = User.objects.bulk_create(
            User(username=f"person-{n:02}") for n in range(1, PEOPLE + 1)
        )
        fleet = _stacks(cast, stacks)
        with _unchecked_keys():
            _story(fleet, runs)
            _runs(cast)
            _jobs()
            _decisions(people)
            _evidence()
            _drift()
            _inventories()
        _execute("DROP TABLE story")
        _execute("ANALYZE")
        # Their plans are made here, so no worker needs to hear of them.
        with patch("apps.runs.queue.send_after_commit"):
            for stack in fleet[:: max(1, stacks // max(1, waiting_runs))][:waiting_runs]:
                waiting(cast, stack)
    return fleet


def roll_up():
    while not rollups_update():
        pass
    punctuality_sample()


def _stacks(cast, count):
    teams = Team.objects.bulk_create(Team(name=f"team-{n:02}") for n in range(1, TEAMS + 1))
    tags = Tag.objects.bulk_create(Tag(name=f"tag-{n:02}") for n in range(1, TAGS + 1))
    staging, _ = Environment.objects.get_or_create(slug="staging")
    repository = Repository.objects.create(name="fleet", url="https://git.example.com/fleet")
    fleet = Stack.objects.bulk_create(
        Stack(
            slug=f"stack-{n:04}",
            path=f"stacks/{n:04}",
            environment=(cast.dev, cast.prod, staging)[n % 3],
            repository=repository,
            owner_team=teams[n % TEAMS],
        )
        for n in range(1, count + 1)
    )
    Stack.tags.through.objects.bulk_create(
        Stack.tags.through(stack=stack, tag=tags[index])
        for n, stack in enumerate(fleet)
        for index in {n % TAGS, n // 7 % TAGS}
    )
    return fleet


def _story(fleet, runs):
    _execute("SELECT setseed(0.5)")
    _execute(
        _STORY,
        {
            "stacks": [stack.pk for stack in fleet],
            "count": len(fleet),
            "people": PEOPLE,
            "runs": runs,
            "now": timezone.now(),
            "kinds": [kind for kind, _, share in MIX for _ in range(share)],
            "statuses": [status for _, status, share in MIX for _ in range(share)],
        },
    )


def _runs(cast):
    _insert(
        Run,
        "story",
        id="id",
        stack_id="stack",
        kind="kind",
        status="status",
        is_emergency=_IS_EMERGENCY,
        requester_id=cast.requester.pk,
        requester_name="'requester'",
        requester_is_person="true",
        required_approvals=2,
        commit="substr(md5(n::text) || md5(id::text), 1, 40)",
        commit_subject="'Change ' || n",
        engine="'tofu'",
        engine_version="'1.11.5'",
        digest=f"CASE WHEN {_HAS_DIFF} THEN {_DIGEST} ELSE '' END",
        summary=f"""CASE WHEN {_HAS_DIFF} THEN jsonb_build_object(
            'create', n % 4, 'update', 1 + n % 3, 'delete', (n % 9 = 0)::int,
            'replace', (n % 11 = 0)::int, 'read', 0, 'forget', 0, 'import', 0, 'move', 0) END""",
        created_at="asked",
        ready_at=f"CASE WHEN {_HAS_DIFF} OR status = 'no_changes' THEN ready END",
        ended_at=_ENDED,
    )
    moves = f"""story, LATERAL (VALUES
        ('queued', asked, true),
        (CASE kind WHEN 'plan' THEN 'planning' ELSE 'running' END, claimed, true),
        ('needs_approval', ready, {_HAS_DIFF}),
        ('approved', decided, approved),
        ('apply_queued', decided + interval '10 s', applies),
        ('applying', decided + interval '30 s', applies),
        (status, {_ENDED}, true)
    ) move(reached, at, happens) WHERE happens"""
    _insert(Transition, moves, run_id="id", status="reached", time="at", actor_name="'worker'")


def _jobs():
    shared = {
        "run_id": "id",
        "stack_id": "stack",
        "lock_wait_seconds": "CASE WHEN n % 40 = 0 THEN 30 * size ELSE 0 END",
        "lock_wait_is_estimate": "n % 40 = 0 AND stack % 4 = 0",
    }
    _insert(
        Job,
        "story",
        **shared,
        phase="'plan'",
        state="CASE WHEN status IN ('failed', 'canceled') AND NOT applies THEN status "
        "ELSE 'succeeded' END",
        is_background="kind = 'drift'",
        lock_timed_out="n % 40 = 0 AND status = 'failed' AND NOT applies",
        created_at="asked",
        claimed_at="claimed",
        ended_at="ready",
    )
    _insert(
        Job,
        "story WHERE applies",
        **shared,
        phase="'apply'",
        state="CASE status WHEN 'applied' THEN 'succeeded' ELSE 'failed' END",
        exit_code="(status = 'failed')::int",
        replaces_applied="(status = 'applied' AND n % 11 = 0)::int",
        created_at="decided + interval '10 s'",
        claimed_at="decided + interval '10 s' + interval '15 s' * size",
        apply_started_at="decided + interval '30 s'",
        ended_at="done",
    )


def _decisions(people):
    seat = f"(person + seat) % {PEOPLE}"
    _insert(
        Decision,
        "story, generate_series(0, 1) seat WHERE approved OR (status = 'rejected' AND seat = 0)",
        run_id="id",
        user_id=f"{people[0].pk} + {seat}",
        user_name=f"'person-' || lpad((1 + {seat})::text, 2, '0')",
        approves="approved",
        digest=_DIGEST,
        acknowledged="""CASE WHEN n % 9 = 0 THEN '["destroy"]' ELSE '[]' END::jsonb""",
        created_at="decided - interval '1 min' * seat",
    )
    _insert(
        EmergencyReview,
        f"story WHERE {_IS_EMERGENCY} AND done < now() - interval '7 days'",
        run_id="id",
        user_id=people[0].pk,
        user_name="'person-01'",
        note="'It was needed.'",
        created_at="done + interval '1 day'",
    )


def _evidence():
    findings = f"""story, LATERAL (VALUES
        ('destroy', 'review', 'It is destroyed.', {_HAS_DIFF} AND n % 9 = 0),
        ('public-access', 'block', 'It is open to all.', status = 'blocked'),
        ('unpinned-module', 'notice', 'It has no version.', {_HAS_DIFF} AND n % 5 = 0),
        ('open-ingress', 'notice', 'It is open. Exempted from block by admin until June: agreed',
            {_HAS_DIFF} AND n % 70 = 0)
    ) finding(rule, level, message, happens) WHERE happens"""
    _insert(Finding, findings, run_id="id", rule="rule", level="level", message="message")
    fails = "size < 0.015"
    good, bad = (_json(Report(Convergence(count=count))) for count in (0, 1))
    _insert(
        Verification,
        "story WHERE status = 'applied'",
        run_id="id",
        stack_id="stack",
        verdict=f"CASE WHEN {fails} THEN 'failed' ELSE 'verified' END",
        content=f"CASE WHEN {fails} THEN {bad} ELSE {good} END::jsonb",
        created_at="done",
    )


def _drift():
    checks, drifted = "story WHERE kind = 'drift' AND status = 'finished'", "luck < 0.1"
    _insert(
        CheckResult,
        checks,
        run_id="id",
        outcome=f"CASE WHEN {drifted} THEN 'drifted' ELSE 'in_sync' END",
        drifted=f"({drifted})::int",
        quieted=0,
        informational=0,
        unapplied=0,
    )
    closed = "ready + interval '30 days' * size ^ 2"
    _insert(
        Incident,
        f"{checks} AND {drifted}",
        stack_id="stack",
        run_id="id",
        address="'aws_sqs_queue.jobs_' || n",
        evidence_json=_json(Evidence(change("aws_sqs_queue.jobs", "update"), [], "")),
        first_seen_at="ready",
        last_seen_at="ready",
        closed_at=f"CASE WHEN {closed} < now() THEN {closed} END",
        resolution=f"CASE WHEN {closed} < now() THEN 'clean' ELSE '' END",
        triage="(ARRAY['', 'keep', 'revert', 'managed_elsewhere'])[1 + n % 4]",
    )
    # Nothing is due, so a scheduler asks for no checks.
    _insert(
        Watch,
        _FLEET,
        stack_id="id",
        outcome="CASE WHEN id IN (SELECT stack_id FROM drift_incident WHERE closed_at IS NULL) "
        "THEN 'drifted' ELSE 'in_sync' END",
        checked_at="now() - interval '5 hours'",
        due_at="now() + interval '1 day'",
        overdue_at="now() + CASE WHEN id % 50 = 0 THEN interval '-1 h' ELSE interval '25 h' END",
    )
    _insert(Appointment, _FLEET, stack_id="id", due_at="now() + interval '1 day'")


_FLEET = "(SELECT id FROM stacks_stack WHERE slug ~ '^stack-[0-9]+$') fleet"


def _inventories():
    _insert(
        Inventory,
        _FLEET,
        stack_id="id",
        lineage="md5(id::text)",
        serial=1,
        resource_count=RESOURCES_PER_STACK,
        updated_at="now()",
    )
    kind = "(ARRAY['aws_s3_bucket', 'aws_sqs_queue', 'aws_instance', 'aws_iam_role'])[1 + n % 4]"
    _insert(
        Resource,
        f"{_FLEET}, generate_series(1, {RESOURCES_PER_STACK}) n",
        stack_id="id",
        address=f"{kind} || '.item_' || n",
        mode="'managed'",
        type=kind,
        provider="'hashicorp/aws'",
        provider_id="'id-' || substr(md5(id || '-' || n), 1, 17)",
    )


def _insert(model, rows, **expressions):
    """One row for each of `rows`. A column without an SQL expression gets its default."""
    others = [
        field
        for field in model._meta.concrete_fields
        if field.column not in expressions
        and not (field.primary_key or field.generated or field.has_db_default())
    ]
    columns = ", ".join(f'"{name}"' for name in [*expressions, *(each.column for each in others)])
    given = ", ".join(map(str, expressions.values())).replace("%", "%%")
    _execute(
        f"INSERT INTO {model._meta.db_table} ({columns}) "
        f"SELECT {given}{', %s' * len(others)} FROM {rows.replace('%', '%%')}",
        [field.get_db_prep_save(field.get_default(), connection) for field in others],
    )


def _json(value):
    return f"$json${msgspec.json.encode(value).decode()}$json$"


@contextmanager
def _unchecked_keys():
    """Checking a million foreign keys takes longer than writing the rows."""
    _execute("SET LOCAL session_replication_role = replica")
    yield
    _execute("SET LOCAL session_replication_role = origin")


def _execute(sql, params=None):
    with connection.cursor() as cursor:
        cursor.execute(sql, params)
