"""Outputs that a stack reads from another, and did not get."""

from iacportal.tf.diagnosis.model import Cause, Either

_DECLARE = (
    "Have the stack's administrator add the other stack under Settings → Dependencies. They need "
    "a role on that stack too."
)

CAUSES = (
    Cause(
        "upstream_undeclared",
        "The other stack is not a declared upstream",
        "The code reads another state, and was refused. A job may read only the outputs of its "
        "stack's upstreams, whatever cloud credentials it has.",
        [
            _DECLARE,
            "If it is an upstream already, compare the code's address with the one on that page. "
            "If the state is not in this portal, check the block's `username` and `password`.",
            "Plan again.",
        ],
        signs=[
            # A stack's own backend gives the same words after "Error refreshing state: ".
            "(^|error loading the remote state: )HTTP remote state endpoint invalid auth",
            "` is not an upstream of this stack",
        ],
        places=("portal",),
    ),
    Cause(
        "output_withheld",
        "The portal withholds an output that this stack reads",
        "The upstream stack has the output, but it is sensitive or holds a secret. A reader "
        "would show it unmasked, so it is not handed over.",
        [
            "If it is a secret, read it from a secret store, or have the stack's administrator "
            "add it as a secret variable.",
            "If only a part of it is, give the rest an output of its own in the upstream stack, "
            "and apply that.",
            "Plan again.",
        ],
        signs=["^Output withheld by the portal", "The portal withholds `"],
    ),
    Cause(
        "remote_state_missing",
        "Another configuration's state was not found",
        "A `terraform_remote_state` block points to a place that holds no state.",
        [
            "Apply the other configuration first, if it has no state yet.",
            Either(
                portal="Use the block that Settings → Dependencies gives, where the stack's "
                "administrator can add the other stack. A path to a local file cannot work here.",
                shell="Check the block's backend, settings and workspace.",
            ),
            "Plan again.",
        ],
        signs=["^Unable to find remote state"],
    ),
    Cause(
        "upstream_not_applied",
        "An upstream stack lacks an output",
        "The unit's `dependency` block reads an output that the other stack's state does not have.",
        ["Apply the stack that the message names, with that output in its code.", "Plan again."],
        signs=[r"` (has no outputs yet|lacks all or part of .{1,500})\. Apply the stack of `"],
        places=("portal",),
    ),
)
