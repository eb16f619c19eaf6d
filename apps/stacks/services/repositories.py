from django.conf import settings
from django.db import transaction

from apps.accounts.permissions import require_portal_admin
from apps.audit.services import changes_between, event_record
from apps.core.actor import Actor
from apps.core.errors import Conflict, Invalid, NotFound, validate
from apps.stacks.git_input import checking, set_credential
from apps.stacks.models import Repository, Scan
from iacportal import git
from iacportal.celery import send_after_commit
from iacportal.phrases import first_few

SCAN_TASK = "scan_execute"
MAX_CREDENTIAL_LENGTH = 20_000


@transaction.atomic
def repository_save(
    *,
    actor: Actor,
    name: str,
    url: str,
    username: str = "",
    token: str | None = None,
    ssh_key: str | None = None,
    known_hosts: str = "",
    repository: Repository | None = None,
) -> Repository:
    """A token or key of None keeps the stored one, and an empty one removes it."""
    require_portal_admin(actor)
    require_credential_fits(token=token, ssh_key=ssh_key, known_hosts=known_hosts)
    row = Repository.objects.get(pk=repository.pk) if repository else Repository()
    before = _described(row) if repository else {}
    old_secrets = (row.token, row.ssh_key)
    with checking("url"):
        url = git.clean_url(url, local_roots=settings.LOCAL_REPOSITORIES)
    host, transport = git.url_host(url), git.url_transport(url)
    # Keeping a secret for another host would let anyone who edits the URL read it.
    same_host = repository is not None and git.url_host(row.url) == host
    if token is None:
        token = row.token if same_host and transport == "https" else ""
    if ssh_key is None:
        ssh_key = row.ssh_key if same_host and transport == "ssh" else ""
    if token and transport != "https":
        raise Invalid("A token works only with an https:// URL.", field="token")
    if ssh_key and transport != "ssh":
        raise Invalid("An SSH key works only with an SSH URL.", field="ssh_key")
    if not ssh_key and transport == "ssh":
        raise Invalid("An SSH URL needs a private key and the host's key.", field="ssh_key")
    row.name, row.url = name, url
    set_credential(
        row, host=host, username=username, token=token, ssh_key=ssh_key, known_hosts=known_hosts
    )
    validate(row)
    row.save()
    changes: dict[str, object] = {**changes_between(before, _described(row))}
    if old_secrets != (row.token, row.ssh_key):
        changes["credential"] = "changed"
    if changes:
        action = "repository.changed" if repository else "repository.created"
        event_record(actor=actor, action=action, subject=name, details=changes)
    return row


def repository_in_use(repository: Repository) -> str:
    """Why it cannot be deleted, or nothing."""
    if slugs := list(repository.stacks.values_list("slug", flat=True)):
        return (
            f"{repository} is used by {first_few(slugs)}. Archived stacks count too. "
            "Delete each, or give it another repository."
        )
    if repository.scans.filter(status=Scan.Status.RUNNING).exists():
        return f"{repository} is being scanned. Wait for the scan's end."
    return ""


@transaction.atomic
def repository_delete(*, actor: Actor, repository: Repository) -> None:
    """With its credential, its scans and its connection to a git host."""
    require_portal_admin(actor)
    if (row := Repository.objects.select_for_update().filter(pk=repository.pk).first()) is None:
        raise NotFound(f"{repository} has been deleted.")
    if problem := repository_in_use(row):
        raise Conflict(problem, code="in_use")
    row.delete()
    details = {"url": row.url}
    event_record(actor=actor, action="repository.deleted", subject=row.name, details=details)


def require_credential_fits(**fields: str | None) -> None:
    for field, text in fields.items():
        if text and len(text) > MAX_CREDENTIAL_LENGTH:
            raise Invalid(
                f"Give at most {MAX_CREDENTIAL_LENGTH} characters: only what this host needs.",
                field=field,
            )


def repository_find_or_add(*, actor: Actor, name_or_url: str) -> Repository:
    if "\0" not in name_or_url and (named := Repository.objects.filter(name=name_or_url).first()):
        return named
    with checking("repository"):
        url = git.clean_url(name_or_url, local_roots=settings.LOCAL_REPOSITORIES)
    if known := Repository.objects.filter(url=url).first():
        return known
    name = url.rstrip("/").rpartition("/")[2].removesuffix(".git")[:100] or "repository"
    taken = set(Repository.objects.filter(name__startswith=name).values_list("name", flat=True))
    candidates = [name, *(f"{name}-{number}" for number in range(2, len(taken) + 2))]
    return repository_save(actor=actor, name=next(c for c in candidates if c not in taken), url=url)


@transaction.atomic
def scan_request(*, actor: Actor, repository: Repository, branch: str) -> Scan:
    require_portal_admin(actor)
    with checking("branch"):
        scan = Scan(repository=repository, branch=git.clean_ref(branch))
    validate(scan)
    scan.save()
    details = {"branch": scan.branch}
    event_record(actor=actor, action="repository.scanned", subject=repository.name, details=details)
    send_after_commit(SCAN_TASK, scan.pk)
    return scan


def _described(row: Repository) -> dict[str, object]:
    return {name: getattr(row, name) for name in ("name", "url", "username", "known_hosts")}
