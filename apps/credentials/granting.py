"""Making the short-lived credentials of one phase of a run. Only a worker calls this."""

from collections.abc import Iterable
from datetime import timedelta

from django.utils import timezone

from apps.credentials import aws, issuer
from apps.credentials.grants import Grant, WrongAccount
from apps.credentials.models import CloudIdentity, RunIdentity
from apps.runs.models import Job, Run
from apps.stacks.effective import variables_for
from apps.stacks.models import Variable
from apps.stacks.services.variables import temporary_secrets_remember

# It is exchanged at once, and never enters the sandbox.
_EXCHANGE_LIFETIME = timedelta(minutes=5)


class Grantor:
    def __init__(self, run: Run, identity: CloudIdentity, variables: Iterable[Variable]) -> None:
        self._run, self._identity, self._variables = run, identity, list(variables)
        self._lifetime = timedelta(minutes=identity.duration_minutes)

    def grant(self, phase: str) -> Grant:
        """Raises `WrongAccount` rather than hand out anything for another account."""
        identity, run = self._identity, self._run
        caller, token = None, ""
        if identity.asks_aws:
            caller = self._assume(phase) if identity.assumes_roles else self._owner_of_keys(phase)
        self._record_and_check(phase, caller)
        if identity.token_audience:
            token = self._token(phase, identity.token_audience, self._lifetime)
        grant = Grant(caller, token)
        if run.traits.has_bundle:
            # They can end up in the state, and so in a later diff, while they still work.
            temporary_secrets_remember(run.stack, grant.secrets, timezone.now() + self._lifetime)
        return grant

    def foresee_apply(self) -> aws.Caller | None:
        """Who the apply will be, for its approvers. Its role is not assumed before the gate."""
        identity, caller = self._identity, None
        if identity.assumes_roles:
            caller = aws.Caller(aws.account_of(identity.apply_role), identity.apply_role)
        elif identity.asks_aws:
            caller = self._owner_of_keys(Job.Phase.APPLY)
        self._record_and_check(Job.Phase.APPLY, caller)
        return caller

    def _assume(self, phase: str) -> aws.Caller:
        role, session = self._identity.role_for(phase), self._session_name(phase)
        if self._identity.aws_method == CloudIdentity.AwsMethod.WORKER:
            return aws.assume_as_worker(
                role, session=session, lifetime=self._lifetime, external_id=self._subject(phase)
            )
        token = self._token(phase, aws.AUDIENCE, _EXCHANGE_LIFETIME)
        return aws.assume_with_token(role, session=session, lifetime=self._lifetime, token=token)

    def _owner_of_keys(self, phase: str) -> aws.Caller:
        given = variables_for(self._variables, phase)
        env = {each.name: each.value for each in given if each.kind == Variable.Kind.ENV}
        return aws.owner_of_keys(env, phase=phase)

    def _record_and_check(self, phase: str, caller: aws.Caller | None) -> None:
        identity = self._identity
        if not identity.is_configured:
            return
        resolved = {
            "account": caller.account if caller else "",
            "principal": caller.arn if caller else "",
            "session_name": self._session_name(phase) if identity.assumes_roles else "",
            "token_subject": self._subject(phase) if identity.token_audience else "",
        }
        RunIdentity.objects.update_or_create(run=self._run, phase=phase, defaults=resolved)
        if caller and identity.expected_account not in ("", caller.account):
            raise WrongAccount(
                f"The {phase} would act in AWS account {caller.account}, as {caller.arn}, but the "
                f"stack expects account {identity.expected_account}. Correct its "
                f"{'role' if identity.assumes_roles else 'keys'}, or the expected account."
            )

    def _token(self, phase: str, audience: str, lifetime: timedelta) -> str:
        named = self._named(phase)
        return issuer.token_issue(self._run, phase=named, audience=audience, lifetime=lifetime)

    def _subject(self, phase: str) -> str:
        return issuer.subject_of(self._run.stack, self._named(phase))

    def _session_name(self, phase: str) -> str:
        return f"iacportal-run-{self._run.pk}-{self._named(phase)}"

    def _named(self, phase: str) -> str:
        return issuer.PREVIEW if self._run.traits.is_untrusted else str(phase)
