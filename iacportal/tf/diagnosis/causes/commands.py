"""A stack's own command failed. What it printed may look like any other cause."""

from iacportal.tf.diagnosis.model import Cause

CAUSES = (
    Cause(
        "command_failed",
        "A command before the plan failed",
        "The stack's `before_plan` commands must all succeed before the engine starts. They run "
        "in the sandbox, which has only the worker's system programs and the tools added to it.",
        [
            "Read the command's output below.",
            "Correct what it builds, or have the stack's administrator correct the command in its "
            "settings.",
            "Try again.",
        ],
        signs=["^The before_plan command "],
        places=("portal",),
    ),
)
