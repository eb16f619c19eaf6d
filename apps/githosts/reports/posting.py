"""Making a pull request's comment and commit status say what is true now."""

from collections.abc import Callable
from dataclasses import astuple, dataclass

from apps.core import keys
from apps.githosts.hosts import Client, HostError, RemoteComment
from apps.githosts.models import Report
from apps.githosts.reports.comment import comment_text, marker_of
from apps.githosts.reports.results import PreviewResults, shared_status


@dataclass(frozen=True)
class Posting:
    client: Client
    report: Report
    previews: PreviewResults
    # Raises if another process has taken over, whose news may be fresher.
    before_writing: Callable[[], None]

    def comment(self) -> None:
        request, text = self.previews.pull_request, comment_text(self.previews)
        if ours := self._saved_comment() or self._unsaved_comment():
            self._save(comment_id=str(ours.id))
            if ours.body != text:
                self.before_writing()
                self.client.comment_update(request.number, ours.id, text)
        elif self.previews.stacks:
            self.before_writing()
            self._save(comment_id=str(self.client.comment_create(request.number, text)))

    def status(self) -> None:
        status = shared_status(self.previews)
        status_hash = keys.sha256(keys.canonical_json(astuple(status)))
        if status_hash != self.report.posted_hash:
            self.before_writing()
            # If the reply is lost, nobody knows which of the two statuses the host has.
            self._save(posted_hash="")
            self.client.status_set(status)
            self._save(posted_hash=status_hash)

    def _saved_comment(self) -> RemoteComment | None:
        if not self.report.comment_id:
            return None
        number = self.previews.pull_request.number
        try:
            return self.client.comment(number, int(self.report.comment_id))
        except HostError as error:
            if error.status == 404:
                return None
            raise

    def _unsaved_comment(self) -> RemoteComment | None:
        """One posted just before a crash. Anyone can copy the marker, but not the author."""
        request = self.previews.pull_request
        marker = marker_of(request.connection)
        marked = [c for c in self.client.comments(request.number) if c.body.startswith(marker)]
        own_id = self.client.own_id() if marked else None
        return next((each for each in marked if each.author_id == own_id), None)

    def _save(self, **values: str) -> None:
        Report.objects.filter(pk=self.report.pk).update(**values)
