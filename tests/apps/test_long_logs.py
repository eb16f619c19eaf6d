from datetime import timedelta

from django.utils import timezone

from apps.pipelines.worker.reporter import Reporter
from apps.runs.logs import log_backwards, log_text
from apps.runs.models import LogChunk
from tests.support.runs import planning


def test_long_lines_are_stored_whole_in_small_chunks(cast, stack):
    job = planning(cast, stack)
    lines = [f"{n} {'x' * 4000}" for n in range(100)]
    reporter = Reporter(job)
    reporter.log(lines)
    reporter.flush()
    chunks = list(log_text(job.run))
    assert [line.partition("  ")[2] for chunk in chunks for line in chunk.splitlines()] == lines
    assert max(map(len, chunks)) < 40_000


def test_the_lease_is_kept_while_a_log_is_stored(cast, stack, settings):
    job = planning(cast, stack)
    expired = timezone.now() - timedelta(hours=1)
    job.set(lease_expires_at=expired)
    settings.LEASE_SECONDS = 0  # So that a heartbeat is always due.
    reporter = Reporter(job)
    reporter.log(["a line"])
    reporter.flush()
    job.refresh_from_db()
    assert job.lease_expires_at > expired


def test_a_log_of_many_chunks_is_read_whole_in_both_directions(cast, stack):
    run = planning(cast, stack).run
    chunks = LogChunk.objects.bulk_create(LogChunk(run=run, text=f"{n}\n") for n in range(250))
    assert list(log_text(run)) == [chunk.text for chunk in chunks]
    newer = [(chunk.pk, chunk.text) for chunk in reversed(chunks[50:])]
    assert list(log_backwards(run, after=chunks[49].pk)) == newer
