"""A stack's cloud identity, who a run was to the cloud, and the issuer's keys."""

from datetime import datetime

from ninja import Field, Schema, Status

from apps.console.shared.api.auth import ApiRequest
from apps.console.shared.api.schemas import Body, Router
from apps.credentials import issuer
from apps.credentials.identities import identity_of, identity_update, settings_of
from apps.credentials.models import CloudIdentity, IssuerKey, RunIdentity
from apps.runs.models import Job
from apps.runs.selectors import run_get

router = Router()


class _IdentitySettings(Schema):
    aws_method: CloudIdentity.AwsMethod = CloudIdentity.AwsMethod.NONE
    plan_role: str = ""
    apply_role: str = ""
    expected_account: str = ""
    token_audience: str = Field("", description="With one, each job gets a token file")
    duration_minutes: int = Field(60, description="15 to 720")


class CloudIdentityIn(Body, _IdentitySettings):
    pass


class CloudIdentityOut(_IdentitySettings):
    issuer: str
    subjects: dict[str, str] = Field(description="By phase. They are also the external IDs")


class RunIdentityOut(Schema):
    phase: Job.Phase
    account: str = Field(description="The AWS account; empty if there is only a token")
    principal: str = Field(description="The ARN of the role, or of the owner of static keys")
    session_name: str
    token_subject: str


class IssuerKeyOut(Schema):
    key_id: str
    status: IssuerKey.Status
    changed_at: datetime


class IssuerOut(Schema):
    url: str
    signing_keys: list[IssuerKeyOut]


@router.get("/stacks/{slug}/cloud-identity", response=CloudIdentityOut)
def get_cloud_identity(request: ApiRequest, slug: str) -> dict[str, object]:
    return _described(identity_of(request.auth.stack(slug)))


@router.put("/stacks/{slug}/cloud-identity", response=CloudIdentityOut)
def set_cloud_identity(request: ApiRequest, slug: str, body: CloudIdentityIn) -> dict[str, object]:
    """Replaces every setting, so `{}` turns it off."""
    stack = request.auth.stack(slug)
    return _described(identity_update(actor=request.auth.actor, stack=stack, **body.model_dump()))


@router.get("/runs/{run_id}/identities", response=list[RunIdentityOut])
def list_run_identities(request: ApiRequest, run_id: int) -> list[RunIdentity]:
    """Who the plan was to the cloud, and who the apply was or will be."""
    return list(run_get(request.auth, run_id).identities.all())


@router.get("/issuer", response=IssuerOut)
def get_issuer(request: ApiRequest) -> dict[str, object]:
    """The public keys themselves are at /.well-known/jwks.json, which needs no token."""
    return {"url": issuer.issuer_url(), "signing_keys": IssuerKey.objects.defer("private_pem")}


@router.post("/issuer/keys", response={201: IssuerKeyOut})
def add_issuer_key(request: ApiRequest) -> Status[IssuerKey]:
    """It is published at once. Unless it is the first, it signs nothing until it is activated."""
    return Status(201, issuer.issuer_key_add(actor=request.auth.actor))


@router.post("/issuer/keys/{issuer_key_id}/activate", response=IssuerKeyOut)
def activate_issuer_key(request: ApiRequest, issuer_key_id: str) -> IssuerKey:
    return issuer.issuer_key_activate(actor=request.auth.actor, key_id=issuer_key_id)


@router.delete("/issuer/keys/{issuer_key_id}", response={204: None})
def remove_issuer_key(request: ApiRequest, issuer_key_id: str) -> Status[None]:
    issuer.issuer_key_remove(actor=request.auth.actor, key_id=issuer_key_id)
    return Status(204, None)


def _described(identity: CloudIdentity) -> dict[str, object]:
    trust = {"issuer": issuer.issuer_url(), "subjects": issuer.subjects_of(identity.stack)}
    return settings_of(identity) | trust
