"""GitLab, hosted or self-managed."""

from collections.abc import Iterator
from urllib.parse import quote

from msgspec import Struct

from apps.githosts.hosts.base import (
    STATUS_NAME,
    Client,
    Commit,
    CommitStatus,
    Identified,
    RemoteComment,
    RemoteRequest,
)
from apps.githosts.hosts.rest import HostError

_STATES = {"waiting": "pending", "running": "running", "success": "success", "failure": "failed"}


class _User(Identified):
    username: str


class _MergeRequest(Struct):
    iid: int
    title: str
    web_url: str
    state: str
    author: _User | None
    target_branch: str
    # None while GitLab is still preparing the request.
    sha: Commit | None
    # None once a fork has been deleted.
    source_project_id: int | None
    target_project_id: int

    def remote(self) -> RemoteRequest:
        return RemoteRequest(
            number=self.iid,
            title=self.title,
            url=self.web_url,
            author_login=self.author.username if self.author else "",
            author_id=str(self.author.id) if self.author else "",
            base_branch=self.target_branch,
            head_commit=self.sha or "",
            head_ref=f"refs/merge-requests/{self.iid}/head",
            is_from_fork=self.source_project_id != self.target_project_id,
            is_open=self.state == "opened",
        )


class _Note(Identified):
    author: Identified | None
    body: str

    def remote(self) -> RemoteComment:
        return RemoteComment(self.id, self.author.id if self.author else None, self.body)


class GitLab(Client):
    host_name = "GitLab"
    media_type = "application/json"
    token_needs = "the api scope and at least the Developer role"
    address_ending = "/api/v4"

    @property
    def _project(self) -> str:
        return f"/projects/{quote(self.project, safe='')}"

    @property
    def _requests(self) -> str:
        return f"{self._project}/merge_requests"

    def pull_request(self, number: int) -> RemoteRequest:
        return self.call("GET", f"{self._requests}/{number}", _MergeRequest).remote()

    def open_pull_requests(self) -> list[RemoteRequest]:
        found = self.pages(self._requests, list[_MergeRequest], state="opened")
        return [each.remote() for each in found if each.sha]

    def comments(self, number: int) -> Iterator[RemoteComment]:
        for note in self.pages(f"{self._requests}/{number}/notes", list[_Note], sort="asc"):
            yield note.remote()

    def comment(self, number: int, comment_id: int) -> RemoteComment:
        path = f"{self._requests}/{number}/notes/{comment_id}"
        return self.call("GET", path, _Note).remote()

    def comment_create(self, number: int, body: str) -> int:
        path = f"{self._requests}/{number}/notes"
        return self.call("POST", path, Identified, {"body": body}).id

    def comment_update(self, number: int, comment_id: int, body: str) -> None:
        path = f"{self._requests}/{number}/notes/{comment_id}"
        self.call("PUT", path, Identified, {"body": body})

    def status_set(self, status: CommitStatus) -> None:
        body = {
            "state": _STATES[status.state],
            "name": STATUS_NAME,
            "description": status.description,
            "target_url": status.url,
        }
        if status.fork_ref:
            body["ref"] = status.fork_ref
        try:
            self.call("POST", f"{self._project}/statuses/{status.commit}", Identified, body)
        except HostError as error:
            # GitLab refuses to set an unfinished status again, which leaves it as we want it.
            is_repeat = error.status == 400 and "Cannot transition status" in str(error)
            if not (is_repeat and status.state in ("waiting", "running")):
                raise
