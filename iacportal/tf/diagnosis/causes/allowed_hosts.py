"""A host that the environment refused, which an engine can only report as a network fault."""

from iacportal.tf.diagnosis.model import Cause

CAUSES = (
    Cause(
        "host_not_allowed",
        "The environment does not allow this host",
        "Its jobs may reach only the hosts on its list. To the job, any other name does not exist, "
        "and any other address refuses the connection.",
        [
            "If the code should not go there, find the change that made it, and take it out.",
            "Otherwise, have a portal administrator add the host under Admin → Environments.",
            "Try again.",
        ],
        signs=[r"(^|nothing was changed\. )Not allowed: the [a-z ]+ tried to reach "],
        places=("portal",),
    ),
)
