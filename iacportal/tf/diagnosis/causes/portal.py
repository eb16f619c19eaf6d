"""The portal's own failures and refusals. Their messages give the details, so these are brief."""

from iacportal.tf.diagnosis.model import START, Cause

# What these quote from AWS would pass for a provider's error.
FIRST = (
    Cause(
        "cloud_identity",
        "The stack's cloud identity does not work",
        "The portal gets and checks a job's AWS credentials before the engine uses them.",
        [
            "Do what the message asks. The stack's administrator can correct the roles and the "
            "expected account under Settings → Cloud identity. A role's trust policy is in AWS.",
            "Plan again.",
        ],
        signs=[
            f"{START}The (worker|portal's token) could not assume ",
            rf"{START}The (account of the \w+'s AWS keys|stack expects an AWS account)",
            rf"{START}The (\w+ would act in|new keys are for) AWS account ",
        ],
        places=("portal",),
    ),
)

CAUSES = (
    Cause(
        "stack_archived",
        "The stack was archived",
        "An archived stack takes no runs, so what was waiting there can no longer be used.",
        ["Plan again."],
        signs=[f"{START}The stack has been archived", rf"{START}\S+ is archived\. "],
        places=("portal",),
    ),
    Cause(
        "code_not_allowed",
        "The environment does not allow this code",
        "It limits providers, module sources or programs, and nothing that it refuses was run.",
        [
            "Do what the message asks. The stack's page lists what the environment allows, and a "
            "portal administrator can change that under Admin → Environments.",
            "Try again.",
        ],
        signs=[f"{START}The environment `[^`]+` (does not allow|limits) "],
    ),
    Cause(
        "plan_outdated",
        "The plan is out of date",
        "Only what was reviewed may run, and something that this plan rests on has moved on.",
        ["Have a current plan approved instead. Approvals do not carry over."],
        signs=[
            "Since this (plan|rehearsal), |is a newer plan of this stack",
            r"It is older than the \d+ h|has changed since this repair was asked for",
        ],
    ),
    Cause(
        "address_unmatched",
        "An address matches nothing",
        "The plan would have left it out without a word, so it was not kept.",
        ["Correct the address, and plan again. The stack's Resources tab lists what it manages."],
        signs=["^The (target|address to replace) `.+?` matches no resource"],
    ),
    Cause(
        "probes_deleted",
        "There was nothing to probe",
        "The stack had probes when this was asked for, and none when its turn came.",
        ["If it needs some, have the stack's administrator add them under Settings → Probes."],
        signs=["^The stack's probes were deleted"],
    ),
    Cause(
        "needs_recovery",
        "The stack needs recovery first",
        "An earlier apply did not end in an orderly way, so the gate lets no other through.",
        ["Ask for the repair on the stack's page, and come back when it has been applied."],
        signs=["(Recover|Release) it from the stack's page first"],
    ),
    Cause(
        "bundle_storage",
        "Bundle storage failed",
        "The worker could not use the folder or bucket in which sealed plans are kept.",
        ["Pass the message on to a portal administrator, and try again once the storage works."],
        signs=[f"{START}Bundle storage did not (take|give) the plan"],
    ),
    Cause(
        "disk_full",
        "The disk is full",
        "The machine that runs the engine has no room left to write.",
        ["Have whoever runs that machine free some space, and try again."],
        signs=["worker's disk is full", "(?i:no space left on device)"],
    ),
    Cause(
        "git_failed",
        "The code could not be fetched",
        "The worker could not get the stack's code from its repository.",
        [
            "Unless the host is only down for a while, pass the message on to a portal "
            "administrator, who can correct the address and credential under Admin → Repositories.",
            "For a submodule, check its address and commit. On another host, it needs a "
            "credential, which the stack's administrator adds under Settings → Module credentials.",
            "Try again.",
        ],
        signs=[
            f"{START}(Cannot fetch|Cannot keep a copy of|Submodule|git is not installed)",
            "Git said: |allowed to hold repositories",
        ],
    ),
    Cause(
        "checkout_refused",
        "The repository's files cannot be used",
        "A job's folder has limits on its size, and nothing in it may lead outside.",
        ["Change the files that the message names, and push that.", "Plan again."],
        signs=[
            f"{START}(Cannot check out |There are more than \\S+ submodules)",
            f"{START}The (checkout|working directory) is larger than the limit",
            f"{START}The repository has too many files",
            rf"{START}\S+ (leads (outside the checkout|into a loop)|is both a link and a submod)",
        ],
        places=("portal",),
    ),
    Cause(
        "sandbox_failed",
        "The sandbox does not start",
        "A repository's code runs only in a sandbox, and this worker could not set one up.",
        ["Pass the message on to a portal administrator. The fault is not in the stack."],
        signs=[
            "IACPORTAL_SANDBOX(=none|_MOUNTS)",
            "set IACPORTAL_SANDBOX_NETWORK=shared|`iacportal sandbox check`",
            f"{START}Cannot (mount|read the CA bundle)",
            f"{START}(Allowed hosts work only|Hosts can be limited only|The sandbox needs)",
        ],
    ),
    Cause(
        "tool_missing",
        "A tool is not installed",
        "The worker lacks the engine version or the helper that this run needs.",
        [
            "Have a portal administrator install it with `iacportal tools install`. For an engine, "
            "the stack's administrator can choose another version in its settings instead.",
            "Try again.",
        ],
        signs=["is not installed(.{0,300} Run `iacportal tools install|, and installing it fail)"],
    ),
    Cause(
        "stack_settings",
        "The stack's settings do not fit its code",
        "The portal looked at the checkout, and did not go on to plan it.",
        [
            "Correct the code, or have an administrator correct the stack's settings, as the "
            "message says.",
            "Plan again.",
        ],
        signs=[
            r"^The (folder|file) .{1,500} (is not in|has no configuration files)",
            "local state, .{0,500}which a throwaway workdir|uses OpenTofu's own encryption",
            "^(The override file|State that the portal keeps|The stack has backend settings)",
            r"^The variable \S+ is not declared as a string",
            "^(The engine set up another backend|Files named .{1,50} are the portal's)",
            "^(Delete the variable TF_WORKSPACE|An override file sets a backend)",
            r"^The \S+ backend does not lock its state",
        ],
    ),
    Cause(
        "unit_refused",
        "The portal cannot run this Terragrunt unit",
        "Terragrunt only prepares a unit's folder here, so some of its features cannot be used.",
        [
            "Change the unit, or have an administrator change the stack's settings, as the "
            "message says.",
            "Plan again.",
        ],
        signs=[
            r"^The unit('s `| has an `engine`| sets `| \S+ (sets `iam_role`|is written in JSON))",
            "^(Units depend on each other|An included file calls|The portal does not run Terragr)",
            r"^(The outputs of the upstream unit |\S+ names `.{1,100}`, but the stack runs)",
        ],
        places=("portal",),
    ),
    Cause(
        "portal_error",
        "The portal itself failed",
        "This is a fault in the portal or its host, and probably not in the stack.",
        ["Try again. If it fails in the same way, pass the message on to a portal administrator."],
        signs=[
            "The worker met an unexpected error",
            f"{START}(The worker could not use the database|An earlier attempt is still being)",
            f"{START}(Stored data does not decrypt|The provider (store|mirror) |Cannot install in)",
        ],
    ),
)

GENERAL = (
    Cause(
        "terragrunt_failed",
        "Terragrunt could not prepare the unit",
        "It stopped before the engine started, and the log has all that it said.",
        [
            "Correct what the message names in the unit or its includes, and push that.",
            "Plan again.",
        ],
        signs=["^Terragrunt could not "],
        places=("portal",),
    ),
    Cause(
        "gate_refused",
        "The gate refused the apply",
        "Every check is made again just before the engine starts, and one did not pass.",
        ["Do what the message asks. If the run has ended, a new plan needs new approvals."],
        signs=["^The gate refused"],
    ),
)
