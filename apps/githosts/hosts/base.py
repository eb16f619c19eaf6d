"""What the portal needs from a git host, in words that fit all of them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta, Struct

from apps.githosts.hosts.rest import Rest

STATUS_NAME = "iacportal"

State = Literal["waiting", "running", "success", "failure"]
Commit = Annotated[str, Meta(pattern=r"\A[0-9a-f]{40,64}\Z")]


@dataclass(frozen=True)
class RemoteRequest:
    number: int
    title: str
    url: str
    author_login: str
    author_id: str
    base_branch: str
    head_commit: str
    head_ref: str
    is_from_fork: bool
    is_open: bool


@dataclass(frozen=True)
class RemoteComment:
    id: int
    author_id: int | None
    body: str


@dataclass(frozen=True)
class CommitStatus:
    commit: str
    state: State
    # GitHub takes 140 characters and no emoji, so this holds only the portal's own words.
    description: str
    url: str
    # Given when no branch of the project has the commit.
    fork_ref: str = ""


class Identified(Struct):
    id: int


class Client(Rest, ABC):
    """Every method raises `HostError`."""

    def own_id(self) -> int:
        """The account that the token belongs to."""
        return self.call("GET", "/user", Identified).id

    @abstractmethod
    def pull_request(self, number: int) -> RemoteRequest: ...

    @abstractmethod
    def open_pull_requests(self) -> list[RemoteRequest]: ...

    @abstractmethod
    def comments(self, number: int) -> Iterator[RemoteComment]:
        """Oldest first."""

    @abstractmethod
    def comment(self, number: int, comment_id: int) -> RemoteComment: ...

    @abstractmethod
    def comment_create(self, number: int, body: str) -> int: ...

    @abstractmethod
    def comment_update(self, number: int, comment_id: int, body: str) -> None: ...

    @abstractmethod
    def status_set(self, status: CommitStatus) -> None: ...
