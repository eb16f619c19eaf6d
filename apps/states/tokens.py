"""Each job's own key to the state backend."""

from apps.core import keys
from apps.runs.models import Job
from apps.states.locks import holds_lock
from apps.states.models import JobToken

# An engine makes a dozen requests for each change, and the whole rows are wide.
_READ_BY_EVERY_REQUEST = [
    f"job__{name}"
    for name in ("run", "phase", "state", "apply_started_at", "exit_code", "stack__slug")
]


def job_token_create(job: Job) -> str:
    token, token_hash = keys.new_token("iacj")
    JobToken.objects.create(job=job, hash=token_hash)
    return token


def job_of_token(token: str) -> Job | None:
    rows = JobToken.objects.filter(hash=keys.sha256(token))
    row = rows.select_related("job__stack").only(*_READ_BY_EVERY_REQUEST).first()
    return row.job if row else None


def may_write(job: Job) -> bool:
    """Not after its apply has succeeded: what holds the lock then is the plan that verifies it."""
    return job.apply_started_at is not None and job.exit_code != 0 and holds_lock(job)


def may_read(job: Job) -> bool:
    """An apply that lost its lease must still be able to save what it did."""
    return job.state == Job.State.RUNNING or may_write(job)
