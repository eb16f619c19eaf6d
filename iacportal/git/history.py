from dataclasses import dataclass
from datetime import UTC, datetime

from iacportal.git.cache import Cache

FIELDS = ("%H", "%an", "%ae", "%at", "%s")
LATEST_TIME = datetime(9999, 1, 1, tzinfo=UTC).timestamp()


@dataclass(frozen=True)
class Commit:
    id: str
    author_name: str
    author_email: str
    time: datetime
    subject: str


def read_log(cache: Cache, *args: str) -> list[Commit]:
    output = cache.git("log", "-z", f"--format={'%x00'.join(FIELDS)}", *args)
    values = output.decode(errors="replace").split("\0")[:-1]
    return [_commit(*values[at : at + len(FIELDS)]) for at in range(0, len(values), len(FIELDS))]


def _commit(commit_id: str, name: str, email: str, timestamp: str, subject: str) -> Commit:
    # An author can write any date into a commit, or none.
    time = datetime.fromtimestamp(min(int(timestamp or 0), LATEST_TIME), UTC)
    return Commit(commit_id, name, email, time, subject)
