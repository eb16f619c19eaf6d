"""The parts of hosts' push and comment events that the portal reads."""

import re
from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta, Struct

_Commit = Annotated[str, Meta(pattern=r"\A[0-9a-f]{40}\Z")]
_Name = Annotated[str, Meta(max_length=255, pattern=r"\A[^\x00]*\Z")]
# Gitea's built-in accounts have negative ones.
_Id = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
_Number = Annotated[int, Meta(ge=1, le=2**31 - 1)]

# GitLab's events tell the accounts behind access tokens only by their names.
_GITLAB_BOT = re.compile(r"(project|group)_[0-9]+_bot|service_account_")


class _Account(Struct):
    id: _Id | None
    login: _Name | None
    type: str = ""


class _Project(Struct):
    full_name: str = ""
    path_with_namespace: str = ""


class _Moved(Struct):
    ref: _Name
    before: _Commit
    after: _Commit


class GitHubPush(_Moved):
    """Gitea's and Forgejo's too."""

    repository: _Project
    sender: _Account

    @property
    def project_name(self) -> str:
        return self.repository.full_name


class GitLabPush(_Moved):
    project: _Project
    user_id: _Id | None = None
    user_username: _Name | None = None

    @property
    def project_name(self) -> str:
        return self.project.path_with_namespace

    @property
    def sender(self) -> _Account:
        return _Account(self.user_id, self.user_username)


@dataclass(frozen=True)
class NewComment:
    """What a person has just written on an open pull request."""

    project_name: str
    number: int
    id: int
    account_id: int
    text: str


class _Issue(Struct):
    number: _Number
    state: str
    pull_request: dict[str, object] | None = None


class _Comment(Struct):
    id: _Id
    user: _Account | None
    body: str | None = None


class GitHubComment(Struct):
    """Gitea's and Forgejo's too."""

    action: str
    repository: _Project
    issue: _Issue
    comment: _Comment

    def new_comment(self) -> NewComment | None:
        issue, comment, author = self.issue, self.comment, self.comment.user
        if self.action != "created" or issue.pull_request is None or issue.state != "open":
            return None
        if author is None or author.id is None or author.id <= 0 or author.type == "Bot":
            return None
        project = self.repository.full_name
        return NewComment(project, issue.number, comment.id, author.id, comment.body or "")


class _MergeRequest(Struct):
    iid: _Number
    state: str


class _Note(Struct):
    id: _Id
    author_id: _Id
    note: str
    system: bool = False
    # Versions that do not say it send no edits.
    action: str = "create"


class _Writer(Struct):
    username: str


class GitLabComment(Struct):
    project: _Project
    user: _Writer
    object_attributes: _Note
    merge_request: _MergeRequest | None = None

    def new_comment(self) -> NewComment | None:
        request, note = self.merge_request, self.object_attributes
        if note.action != "create" or request is None or request.state != "opened":
            return None
        if note.system or _GITLAB_BOT.match(self.user.username):
            return None
        project = self.project.path_with_namespace
        return NewComment(project, request.iid, note.id, note.author_id, note.note)
