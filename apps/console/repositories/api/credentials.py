"""Tokens and SSH keys, which are write-only, and a stack's own for private module hosts."""

from django.http import HttpResponse
from ninja import Field, Query, Schema, Status

from apps.console.shared.api.auth import ApiRequest
from apps.console.shared.api.lookups import administered_stack, found
from apps.console.shared.api.paging import Paging
from apps.console.shared.api.schemas import Body, Router
from apps.credentials.models import ModuleCredential
from apps.credentials.services import module_credential_delete, module_credential_set
from apps.stacks.services.repositories import MAX_CREDENTIAL_LENGTH

router = Router()

_LIMIT = f"Up to {MAX_CREDENTIAL_LENGTH:,} characters"


class CredentialIn(Body):
    username: str = Field("", description="Only if the host asks for one with its tokens")
    token: str = Field("", description=f"For HTTPS. Write-only. {_LIMIT}")
    ssh_key: str = Field(
        "", description=f"A private key without a passphrase. Write-only. {_LIMIT}"
    )
    known_hosts: str = Field("", description=f"The host's key, needed with an SSH key. {_LIMIT}")


class CredentialOut(Schema):
    id: int
    credential: str = Field(alias="auth_kind", description="`HTTPS token`, `SSH key` or `none`")


class ModuleCredentialsQuery(Paging):
    host: str | None = None


class ModuleCredentialIn(CredentialIn):
    host: str


class ModuleCredentialOut(CredentialOut):
    host: str


@router.get("/stacks/{slug}/module-credentials", response=list[ModuleCredentialOut])
def list_module_credentials(
    request: ApiRequest, response: HttpResponse, slug: str, query: Query[ModuleCredentialsQuery]
) -> list[ModuleCredential]:
    credentials = request.auth.stack(slug).module_credentials.filter(query.matching(host="host"))
    return query.cut(credentials, request, response)


@router.post("/stacks/{slug}/module-credentials", response={201: ModuleCredentialOut})
def set_module_credential(
    request: ApiRequest, slug: str, body: ModuleCredentialIn
) -> Status[ModuleCredential]:
    """It replaces the one that this host had."""
    stack = administered_stack(request, slug)
    return Status(201, module_credential_set(actor=request.auth.actor, stack=stack, **body.given()))


@router.delete("/stacks/{slug}/module-credentials/{credential_id}", response={204: None})
def delete_module_credential(request: ApiRequest, slug: str, credential_id: int) -> Status[None]:
    credential = found(administered_stack(request, slug).module_credentials.all(), pk=credential_id)
    module_credential_delete(actor=request.auth.actor, credential=credential)
    return Status(204, None)
