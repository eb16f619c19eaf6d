"""Checks on what people type for git. Nothing here runs git."""

from collections.abc import Iterator
from contextlib import contextmanager

from apps.core.errors import Invalid
from apps.stacks.models import GitCredential
from iacportal import git


@contextmanager
def checking(field: str) -> Iterator[None]:
    try:
        yield
    except git.GitError as error:
        raise Invalid(str(error), field=field) from None


def set_credential(
    row: GitCredential, *, host: str, username: str, token: str, ssh_key: str, known_hosts: str
) -> None:
    row.username, row.token = username.strip(), token.strip()
    row.ssh_key = row.known_hosts = ""
    if not (row.token.isascii() and row.token.isprintable()):
        raise Invalid("A token is one line of plain characters. Paste it again.", field="token")
    if not ssh_key.strip():
        return
    if row.token:
        raise Invalid("Give either a token or an SSH key, not both.", field="token")
    with checking("ssh_key"):
        row.ssh_key = git.clean_ssh_key(ssh_key)
    with checking("known_hosts"):
        row.known_hosts = git.clean_known_hosts(known_hosts, host=host)
