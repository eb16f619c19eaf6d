"""The doctor's check on a stack's cloud identity, which only a worker can make."""

from functools import partial

from apps.core.errors import PortalError
from apps.pipelines.steps.engine import StackEngine
from iacportal.tf.doctor.report import Check, Evidence
from iacportal.tf.masking.spellings import printable

_check = partial(Check, "configuration.cloud-identity", "configuration", "Cloud credentials")


class IdentityTrial:
    """`check` holds what is known so far."""

    def __init__(self) -> None:
        self.check = _check("skipped", "Not checked, because the engine could not be started.")

    def run(self, engine: StackEngine) -> None:
        """Give the engine a plan's credentials. Raises what would stop a plan."""
        context = engine.context
        try:
            engine.take_cloud_identity(context.job.phase)
            context.grantor.foresee_apply()
        except PortalError as error:
            said = [Evidence(printable(context.scrubber.text(error.detail)))]
            fix = "Correct the stack's cloud identity, or the trust that the cloud gives it."
            self.check = _check("fail", "A job does not get the credentials it should.", said, fix)
            raise
        evidence = [Evidence(f"The {row.phase}: {row}") for row in context.run.identities.all()]
        identity = context.identity
        if identity.assumes_roles:
            summary = "The plan role was assumed. The apply role is tried only by an apply."
        elif identity.token_audience:
            summary = f"Each job gets a short-lived token for {identity.token_audience}."
        else:
            summary = "The stack's own keys belong to the expected account."
        self.check = _check("pass", summary, evidence)
