"""What a job's private network keeps from it."""

from iacportal.tf.diagnosis.model import Cause

_LOOPBACK = r"(127(\.\d+){3}|\[::1\]|localhost)"
# These are where a Kubernetes provider goes when it has been given no cluster.
_NOT_KUBERNETES = r"(?!(80|8080)\b)"
_NOT_THE_PORTAL = "^(?!.*/state/)"

CAUSES = (
    Cause(
        "host_role_closed",
        "The job has no cloud credentials",
        "A provider or the backend found no credentials, and asked the cloud's metadata service "
        "for the worker's own role. Jobs cannot reach that service, or any branch could use the "
        "role.",
        [
            "Have the stack's administrator give it a role under Settings → Cloud identity, or add "
            "credentials to its variables, as secret environment variables or files.",
            "If it has some, check that they are not limited to plans or to applies.",
            "Plan again.",
        ],
        signs=[
            r"dial tcp \[?(169\.254\.\d+\.\d+|100\.100\.100\.200|fd00:ec2::\w+|fd20:ce::254)\]?"
            r":\d+: connect: (permission denied|connection refused)"
        ],
        places=("portal",),
    ),
    Cause(
        "loopback_closed",
        "Nothing answered on a loopback port",
        "The job connected to `localhost`. That is the job's own: it leads to the worker only on "
        "the ports that an administrator has opened.",
        [
            "If the service is on another host, correct its address.",
            "If it runs on the worker, have a portal administrator add its port to "
            "`IACPORTAL_SANDBOX_LOOPBACK_PORTS` and restart the worker. If the port is there "
            "already, check that the service is running.",
            "Plan again.",
        ],
        signs=[
            rf"{_NOT_THE_PORTAL}.*dial tcp {_LOOPBACK}:{_NOT_KUBERNETES}\d+: connect: "
            "connection refused",
            f"Failed to connect to {_LOOPBACK} port",  # from curl
        ],
        places=("portal",),
    ),
)
