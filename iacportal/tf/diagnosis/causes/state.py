"""Locks, backends, and plans that no longer match their state."""

from iacportal.tf.diagnosis import particulars
from iacportal.tf.diagnosis.model import Cause, Either

_PLAN_ANEW = Either(
    portal="Make a new plan and have it approved. Approvals do not carry over.",
    shell="Make a new plan with `tfops plan --save-plan FILE`, and review it.",
)

CAUSES = (
    Cause(
        "lock_held",
        "The state is locked",
        "Another operation holds the state's lock, so this one did not start. {holder}",
        [
            "If the holder is still at work, wait for it and try again.",
            Either(
                portal="Only if you are sure that it has died, ask for a force-unlock on the "
                "State tab. Unlocking a live apply can corrupt the state.",
                shell="Only if you are sure that it has died, run `{engine} force-unlock "
                "{lock_id}` in a checkout that can reach the backend. Unlocking a live apply can "
                "corrupt the state.",
            ),
        ],
        signs=["^Error (acquiring the state lock|locking state).*(Lock Info|already locked)"],
        particulars=particulars.lock,
    ),
    Cause(
        "lock_not_released",
        "The state's lock was not released",
        "The backend did not let go of the lock when the work ended. The work itself may have "
        "succeeded, but the next operation will find the state locked.",
        [
            "Check that the backend is reachable, and that the credentials may delete the lock.",
            Either(
                portal="Ask for the repair if the stack's page offers one. Otherwise plan again: "
                "if the lock is still held, that run says how to release it.",
                shell="Release it with `{engine} force-unlock` and the ID that the next plan "
                "reports.",
            ),
        ],
        signs=["^Error releasing the state lock"],
    ),
    Cause(
        "lineage_mismatch",
        "The state is not the one that was planned against",
        "A state gets its lineage when it is first written, and this one has another. It was "
        "deleted or replaced, or the backend now points somewhere else.",
        [
            "Check the backend's address and workspace, and find out who replaced the state.",
            "If that was a mistake, put the earlier state or the backend's settings back first. A "
            "plan against the wrong state offers to create everything again.",
            _PLAN_ANEW,
        ],
        signs=["^Saved plan does not match the given state", "one with another lineage"],
    ),
    Cause(
        "stale_plan",
        "The state has changed since the plan",
        "Something else wrote the state after this plan was made, so the plan may no longer "
        "do what it says. It was not applied.",
        [_PLAN_ANEW],
        signs=[
            "^Saved plan is stale",
            "The state (moved from serial|was overwritten under|is already at serial)",
            "^Someone else wrote the state just before",
        ],
    ),
    Cause(
        "plan_mismatch",
        "The plan was made with other tools",
        "A saved plan works only with the engine version and the provider builds that made it.",
        [
            Either(
                portal="Have a portal administrator give all workers the same system and "
                "providers.",
                shell="Use the same engine and lock file wherever you plan and apply.",
            ),
            _PLAN_ANEW,
        ],
        signs=["plan files cannot be transferred", "is not the build that made the plan"],
    ),
    Cause(
        "state_too_new",
        "The state was written by newer tools",
        "A newer engine or provider last wrote this state, and this one cannot read it safely.",
        ["Move to the version that wrote it, or a later one. Do not edit the state by hand."],
        signs=[
            "^Resource instance managed by newer provider version",
            "Unsupported state file format",
            r"state snapshot was created by \w+ v",
        ],
    ),
    Cause(
        "remote_execution",
        "The backend's service would run the plan itself",
        "Only a plan that was made here can be reviewed, and then applied exactly as it was.",
        [
            "To keep the state there, set the workspace's execution mode to Local. Its variables "
            "and credentials there are then not used, so set them here too.",
            Either(portal="Or adopt the state into the portal, from the stack's State tab."),
        ],
        signs=["execution, so its plans would run there", "Its plans might run there"],
    ),
    Cause(
        "state_shared",
        "Another stack has this state",
        "Two stacks on one state would undo each other's work, so only one of them may use it.",
        [
            "Have the stack's administrator give it a workspace or backend settings of its own, "
            "or have the other stack archived.",
            "Plan again.",
        ],
        signs=["This state belongs to another stack"],
        places=("portal",),
    ),
)

# A backend's errors wrap those of its cloud, which say more.
GENERAL = (
    Cause(
        "backend_unreachable",
        "The state's backend could not be used",
        "The engine could not read or lock the state. The backend is down, is set up wrongly, "
        "or cannot be reached from here.",
        [
            "Check the backend's address, and that its bucket, table or database exists.",
            Either(
                portal="Have a portal administrator check that workers can reach it, or "
                "`IACPORTAL_STATE_URL` if the portal keeps the state.",
                shell="Check the network, the VPN and the proxy, then run `{engine} init`.",
            ),
            Either(
                portal="For a backend on the portal's own database server, a portal administrator "
                "must add the stack to `IACPORTAL_SANDBOX_DATABASE_STACKS`."
            ),
        ],
        signs=[
            "(?i:error (refreshing|loading) (the )?state|failed to (load|get) state)",
            "^Error (acquiring the state lock|inspecting states|configuring the backend)",
            "Failed to get existing workspaces",
            "The engine could not (read the state|select the workspace|take the state's lock)",
            "^The backend (did not answer in time|does not hold the state that)",
        ],
    ),
)
