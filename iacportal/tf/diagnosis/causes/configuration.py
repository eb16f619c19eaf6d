"""What the engine itself finds wrong with a configuration."""

from iacportal.tf.diagnosis import particulars
from iacportal.tf.diagnosis.model import UNTAINT, Cause, Either

_PUSH = Either(portal="Push the fix, and plan again.", shell="Then plan again.")

CAUSES = (
    Cause(
        "syntax_error",
        "A file cannot be parsed",
        "The engine could not read the configuration at {names}.",
        [
            "Look for an open brace or quote there or just above. `{engine} fmt` finds it too.",
            _PUSH,
        ],
        signs=[
            "^(Unclosed configuration block|Argument or block definition required)",
            "^Invalid (block definition|character|expression|multi-line string|single-argument)",
            "^(Missing (newline|item separator|attribute separator|key/value)|Unterminated )",
        ],
        particulars=particulars.places,
    ),
    Cause(
        "missing_variable",
        "A required variable has no value",
        "There is no default and no value for {names}.",
        [
            Either(
                portal="Have an administrator add each to the stack's variables, as a secret if "
                "it is one, or name a var file that sets it in the stack's settings. Or give it a "
                "default in the code.",
                shell="Set each in `terraform.tfvars`, or in the environment as `TF_VAR_{name}`.",
            ),
            "Plan again.",
        ],
        signs=["^No value for required variable"],
        particulars=particulars.variables,
    ),
    Cause(
        "invalid_variable",
        "A variable's value was refused",
        "A value has the wrong type, or breaks one of its variable's `validation` rules.",
        [
            Either(
                portal="Correct it in the var file or module call that sets it. If it is among the "
                "stack's variables, which beat var files, an administrator must correct it there.",
                shell="Correct it in the var file, `TF_VAR_` variable or module call that sets it.",
            ),
            "Plan again.",
        ],
        signs=["^Invalid value for (input )?variable"],
    ),
    Cause(
        "prevent_destroy",
        "The plan would destroy something protected",
        "It would destroy or replace {names}, which `prevent_destroy` forbids.",
        [
            "If you did not mean that, undo the change that forces it. For a rename, add a "
            "`moved` block. To keep the object but stop managing it, use a `removed` block.",
            "If you did, back up its data and take `prevent_destroy` out in a change of its own.",
        ],
        signs=["^(Resource i|I)nstance cannot be destroyed"],
        particulars=particulars.protected,
    ),
    Cause(
        "dependency_cycle",
        "The dependencies form a cycle",
        "The engine has nowhere to start, because {names} wait for each other.",
        [
            "Remove one reference or `depends_on` between them. Often a rule or attachment can "
            "become a resource of its own, as with two security groups that name each other.",
            "If it appears only when replacing, check `create_before_destroy` on each, or make "
            "the change in two applies.",
        ],
        signs=["^Cycle: "],
        particulars=particulars.cycle,
    ),
    Cause(
        "condition_failed",
        "A condition in the configuration is not met",
        "A `precondition` or `postcondition` at {names} stopped the run, as its author intended.",
        [
            "Read its message, and correct the input or the resource that it checks.",
            "Change the condition only if it is out of date.",
        ],
        signs=["^(Resource|Module output value) (pre|post)condition failed"],
        particulars=particulars.places,
    ),
    Cause(
        "unknown_count",
        "The number of instances is not known",
        "The `count` or `for_each` at {names} is not usable when planning. Most often it "
        "depends on a value that exists only after an apply.",
        [
            "Build the keys from variables or literals, and keep computed values in the map's "
            "values. Or add what it depends on in an earlier change.",
            _PUSH,
        ],
        signs=["^Invalid (count|for_each) argument.*until apply"],
        particulars=particulars.places,
    ),
    Cause(
        "program_missing",
        "A program that the configuration runs is missing",
        "A provisioner, a data source or a credential helper calls a program that was not found.",
        [
            Either(
                portal="Jobs see only the sandbox's tools. Have a portal administrator add the "
                "program's folder to `IACPORTAL_SANDBOX_TOOL_DIRS`.",
                shell="Install the program, or add its folder to `PATH`.",
            ),
            "Plan again.",
        ],
        signs=[
            "^External Program Lookup Failed",
            "^local-exec provisioner error.*exit status 127",
            r"executable (file not found in \$PATH|\S+ not found)",
        ],
    ),
    Cause(
        "provisioner_failed",
        "A provisioner failed",
        "A command that runs for {names} ended with an error. If it ran at creation, the "
        "resource exists but is marked as tainted, and the next plan will replace it.",
        ["Read the command's output, and fix the command or what it needs.", UNTAINT, _PUSH],
        signs=["^(local-exec|remote-exec|file) provisioner error"],
        particulars=particulars.addresses,
    ),
    Cause(
        "inconsistent_provider",
        "A value differed between the plan and the apply",
        "What the provider planned for a resource is not what it found when applying. A file or "
        "a path changed in between, or the provider has a bug.",
        ["Plan again. If it comes back, upgrade the provider or report it to its authors."],
        signs=["^Provider produced (inconsistent|invalid)"],
    ),
    Cause(
        "provider_crashed",
        "A provider crashed",
        "Its process ended in the middle of a request, for lack of memory or because of a bug.",
        [
            "Check at the provider whether the request took effect, then plan again.",
            "If it comes back, try another version of the provider.",
        ],
        signs=["^Plugin did not respond", r"plugin crashed!"],
    ),
)

# Providers start their own errors with these words too.
GENERAL = (
    Cause(
        "invalid_configuration",
        "The configuration is not valid",
        "The engine rejected what is written at {names}.",
        [
            "Correct it. `{engine} validate` finds most such errors without a plan.",
            "If the code has not changed, check whether a provider or module was upgraded.",
            _PUSH,
        ],
        signs=[
            "^(Unsupported (argument|attribute|block type)|Missing (required|resource instance))",
            "^(Reference to undeclared|Duplicate |Incorrect attribute value type|Self-referential)",
            "^(Call to unknown function|Error in function call|Conflicting configuration)",
            "^(Not enough|Too many) function arguments",
            "^(Output refers to sensitive|Variables not allowed|Inconsistent conditional)",
            "^Invalid (index|reference|function argument|operand|resource type|data source)",
            "^Invalid (count argument|for_each argument|template interpolation)",
        ],
        particulars=particulars.places,
    ),
)
