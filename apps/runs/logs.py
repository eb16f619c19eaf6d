"""Reading a run's log, a few chunks at a time: a cursor would have the database copy all of it."""

from collections.abc import Iterator

from apps.runs.models import LogChunk, Run

_CHUNKS_PER_QUERY = 100


def log_text(run: Run) -> Iterator[str]:
    """The whole log, in pieces."""
    chunks, last_id = run.log_chunks.values_list("pk", "text"), 0
    while batch := list(chunks.filter(pk__gt=last_id)[:_CHUNKS_PER_QUERY]):
        yield from (text for _, text in batch)
        last_id = batch[-1][0]


def log_backwards(run: Run, *, after: int) -> Iterator[tuple[int, str]]:
    """The ID and the text of each chunk after this ID, newest first."""
    chunks = left = LogChunk.objects.filter(run=run, pk__gt=after).order_by("-pk")
    while True:
        batch = list(left.values_list("pk", "text")[:_CHUNKS_PER_QUERY])
        yield from batch
        if len(batch) < _CHUNKS_PER_QUERY:
            return
        left = chunks.filter(pk__lt=batch[-1][0])
