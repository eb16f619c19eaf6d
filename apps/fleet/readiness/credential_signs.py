"""What a stack's identity and variables tell of its credentials. No value leaves this module."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from django.db.models import Case, F, Q, QuerySet, Value, When
from django.db.models.functions import Upper

from apps.core.fields import EncryptedTextField
from apps.credentials.aws import DISPLACED_BY_A_ROLE
from apps.credentials.grants import TOKEN_FILE_VARIABLE
from apps.credentials.models import CloudIdentity
from apps.stacks.effective import ENVIRONMENT_KINDS, PHASES, EffectiveVariables
from apps.stacks.models import Stack, Variable

AWS_KEY = frozenset(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"))
AWS_SESSION = "AWS_SESSION_TOKEN"

_STATIC = AWS_KEY | {
    "ALICLOUD_SECRET_KEY",
    "ARM_ACCESS_KEY",
    "ARM_CLIENT_CERTIFICATE",
    "ARM_CLIENT_CERTIFICATE_PATH",
    "ARM_CLIENT_SECRET",
    "ARM_CLIENT_SECRET_FILE_PATH",
    "AWS_ACCESS_KEY",
    "AWS_SECRET_KEY",
    "AZURE_CLIENT_SECRET",
    "CLOUDFLARE_API_KEY",
    "CLOUDFLARE_API_TOKEN",
    "DIGITALOCEAN_ACCESS_TOKEN",
    "DIGITALOCEAN_TOKEN",
    "DO_TOKEN",
    "HCLOUD_TOKEN",
    "LINODE_TOKEN",
    "OCI_PRIVATE_KEY",
    "OS_APPLICATION_CREDENTIAL_SECRET",
    "OS_PASSWORD",
    "SCW_SECRET_KEY",
    "TENCENTCLOUD_SECRET_KEY",
}
# In a Terraform variable, these names could mean anything.
_STATIC_IN_BACKEND = {"ACCESS_KEY", "CLIENT_SECRET", "SECRET_KEY"}
_SHORT_LIVED = {
    AWS_SESSION,
    "ALIBABA_CLOUD_OIDC_TOKEN_FILE",
    "ARM_OIDC_TOKEN",
    "ARM_OIDC_TOKEN_FILE_PATH",
    "AWS_ROLE_ARN",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AZURE_FEDERATED_TOKEN_FILE",
    "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT",
    "GOOGLE_OAUTH_ACCESS_TOKEN",
}
_SWITCHES = {"ARM_USE_AKS_WORKLOAD_IDENTITY", "ARM_USE_MSI", "ARM_USE_OIDC"}
# These can hold either kind, or a path on the worker's host, which tells nothing.
_DOCUMENTS = {
    "AWS_CONFIG_FILE",
    "AWS_SHARED_CREDENTIALS_FILE",
    "CREDENTIALS",
    "GCLOUD_KEYFILE_JSON",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "GOOGLE_BACKEND_CREDENTIALS",
    "GOOGLE_CLOUD_KEYFILE_JSON",
    "GOOGLE_CREDENTIALS",
}
_HOLDS_KEY = re.compile(r'"(private_key|refresh_token)"|^\s*aws_secret_access_key\s*=', re.I | re.M)
_FEDERATES = re.compile(r'"external_account"|^\s*(role_arn|web_identity_token_file)\s*=', re.M)


@dataclass(frozen=True)
class Sign:
    name: str
    is_static: bool
    phases: frozenset[str]


def signs_of(stacks: QuerySet[Stack]) -> Iterator[tuple[int, Sign]]:
    """By the stack's ID."""
    own: dict[int | None, list[Variable]] = defaultdict(list)
    shared: dict[int, list[Variable]] = defaultdict(list)
    for variable in _telling_variables(stacks):
        if variable.variable_set:
            shared[variable.variable_set.environment_id].append(variable)
        else:
            own[variable.stack_id].append(variable)
    identities = {each.stack_id: each for each in CloudIdentity.objects.filter(stack__in=stacks)}
    for stack_id, environment_id in stacks.values_list("pk", "environment"):
        identity, offered = identities.get(stack_id), [*own[stack_id], *shared[environment_id]]
        if identity:
            yield from ((stack_id, sign) for sign in _of_identity(identity))
            if identity.assumes_roles:
                # Keys that a set holds for other stacks never reach this one.
                offered = [
                    v for v in offered if not (v.is_shared and v.name in DISPLACED_BY_A_ROLE)
                ]
        yield from ((stack_id, sign) for sign in _of_variables(EffectiveVariables(offered)))


def _telling_variables(stacks: QuerySet[Stack]) -> QuerySet[Variable]:
    """Only the values that decide something are decrypted, as `text`."""
    to_read = _SWITCHES | _DOCUMENTS
    text = Case(
        When(key__in=to_read, then=F("value")), default=Value(""), output_field=EncryptedTextField()
    )
    is_empty = Case(When(value="", then=True), default=False)
    return (
        Variable.objects.filter(Q(stack__in=stacks) | Q(stack=None))
        .select_related("variable_set")
        .defer("value")
        .annotate(key=Upper("name"), text=text, is_empty=is_empty)
        .filter(
            Q(key__in=_STATIC | _SHORT_LIVED | to_read)
            | Q(key__in=_STATIC_IN_BACKEND, kind=Variable.Kind.BACKEND)
        )
    )


def _of_identity(identity: CloudIdentity) -> Iterator[Sign]:
    if identity.assumes_roles:
        for role in dict.fromkeys((identity.plan_role, identity.apply_role)):
            phases = frozenset(phase for phase in PHASES if identity.role_for(phase) == role)
            yield Sign(role, False, phases)
    if identity.token_audience:
        yield Sign(TOKEN_FILE_VARIABLE, False, frozenset(PHASES))


def _of_variables(effective: EffectiveVariables) -> Iterator[Sign]:
    for variable in effective.in_force:
        if vars(variable)["is_empty"]:
            continue
        name, value = variable.name, vars(variable)["text"]
        phases = frozenset(effective.phases_of(variable))
        if name.upper() in _STATIC | _STATIC_IN_BACKEND or _HOLDS_KEY.search(value):
            yield Sign(name, True, phases)
        # Providers read only the environment by themselves, and there only these exact names.
        elif variable.kind in ENVIRONMENT_KINDS and _is_short_lived(name, value):
            yield Sign(name, False, phases)


def _is_short_lived(name: str, value: str) -> bool:
    if name in _SWITCHES:
        return value.strip().lower() in ("true", "1")
    return name in _SHORT_LIVED or (name in _DOCUMENTS and bool(_FEDERATES.search(value)))
