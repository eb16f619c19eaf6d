"""Clients for the APIs of git hosts."""

from apps.githosts.hosts.base import Client, CommitStatus, RemoteComment, RemoteRequest, State
from apps.githosts.hosts.github import GitHub
from apps.githosts.hosts.gitlab import GitLab
from apps.githosts.hosts.rest import HostError
from apps.githosts.models import Connection

__all__ = [
    "Client",
    "CommitStatus",
    "HostError",
    "RemoteComment",
    "RemoteRequest",
    "State",
    "client_of",
]

_CLIENTS: dict[str, type[Client]] = {"github": GitHub, "gitlab": GitLab}


def client_of(connection: Connection) -> Client:
    if connection.kind not in _CLIENTS or not connection.api_token:
        raise HostError("Pull requests need a GitHub or GitLab connection with an API token.")
    return _CLIENTS[connection.kind](connection)
