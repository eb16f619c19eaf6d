"""The table of causes. The first that fits wins.

How a run ended comes first, since stopping an engine makes errors of its own. The engine's
fixed summaries come before the clouds' wording, which a script or a condition may only quote.
"""

from iacportal.tf.diagnosis.causes import (
    allowed_hosts,
    checkout,
    cloud,
    commands,
    configuration,
    endings,
    installing,
    job_network,
    portal,
    state,
    upstreams,
)
from iacportal.tf.diagnosis.model import Cause, Either

CAUSES = (
    *endings.CAUSES,
    *portal.FIRST,
    *allowed_hosts.CAUSES,
    *commands.CAUSES,
    *checkout.CAUSES,
    *installing.CAUSES,
    *upstreams.CAUSES,
    *state.CAUSES,
    *portal.CAUSES,
    *job_network.CAUSES,
    *configuration.CAUSES,
    *cloud.CAUSES,
    *state.GENERAL,
    *cloud.GENERAL,
    *configuration.GENERAL,
    *portal.GENERAL,
)

UNKNOWN = Cause(
    "unknown",
    "The cause was not recognised",
    "This is none of the failures that are known here, so its own words are the best guide.",
    [
        "Start with the first error, since later ones often follow from it.",
        Either(
            portal="Run the doctor from the Health tab, to check the engine, backend and state.",
            shell="Run `tfops doctor` to check the engine, the backend and the state.",
        ),
        "Plan again once the cause is fixed.",
    ],
    signs=[],
)

# The portal words its own refusals, so one that no cause fits still explains itself.
REFUSED = Cause(
    "portal_refused",
    "The portal did not go on",
    "One of its own checks stopped the run.",
    [
        "Correct what the message names. The stack's settings and variables take its "
        "administrator, and anything on the workers takes a portal administrator.",
        "Plan again.",
    ],
    signs=[],
    places=("portal",),
)
