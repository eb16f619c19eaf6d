"""Runs that were stopped, or that could not record what they did."""

from iacportal.tf.diagnosis.model import UNTAINT, Cause, Either

_CHECK_UNFINISHED = (
    "If resources were in progress, look them up at the provider: one may exist that the state "
    "does not know. Import it or delete it."
)
_RECOVER = "If the stack's page says that it needs recovery, ask for the repair there."

STATE_WRITE_FAILED = Cause(
    "state_write_failed",
    "The new state was not saved",
    "The engine made changes, but the backend did not take the state that records them. Until "
    "that state is stored, a new plan would try to make the same changes again.",
    [
        "Find out why the backend refused: an outage, expired credentials or no right to write.",
        Either(
            portal="Choose “Push the rescued state” on the stack's page, or the repair that it "
            "offers instead. The portal applies nothing else to this stack until then.",
            shell="Keep `errored.tfstate`, which is the only record and holds secrets. Store it "
            "with `{engine} state push errored.tfstate`, then delete it.",
        ),
        "Only then plan again.",
    ],
    signs=["^Failed to persist state to backend", "^The backend did not take the new state"],
)
KILLED = Cause(
    "engine_killed",
    "The engine was killed, or crashed",
    "It had no chance to save its state or release its lock, so the state may lack even the "
    "changes that were finished.",
    [
        "Compare what was done or cut short with the provider, and import what the state lacks.",
        Either(portal=_RECOVER, shell="If the lock is still held, use `{engine} force-unlock`."),
        "If nobody killed it, check whether the machine ran out of memory. Then plan again.",
    ],
    signs=["Two interrupts received", "^operation canceled"],
)
TIMED_OUT = Cause(
    "timed_out",
    "It ran out of time",
    "The engine was still at work when the time limit was reached, and was told to stop.",
    [
        "Find what was slow. A provider that keeps retrying often has expired credentials or "
        "no route to its API.",
        Either(
            portal="If the work really takes this long, have an administrator raise the limit in "
            "the stack's settings.",
            shell="If the work really takes this long, give a larger `--timeout`.",
        ),
        "Plan again.",
    ],
    signs=[r"^(It|The apply) was stopped at (its|the stack's) time limit"],
)
INTERRUPTED = Cause(
    "interrupted",
    "It was stopped before its end",
    "The engine was asked to stop, and started nothing new after that. A resource that it was "
    "creating may be marked as tainted, and the next plan will then replace it.",
    [_CHECK_UNFINISHED, UNTAINT, "Plan again."],
    signs=["^execution halted"],
)

CAUSES = (
    Cause(
        "state_lost",
        "The new state was lost",
        "The engine made changes, but the backend did not take the state that records them, and "
        "no whole copy of it was left.",
        ["Find out why the backend refused.", _CHECK_UNFINISHED, _RECOVER, "Only then plan again."],
        signs=["^The new state was lost"],
    ),
    STATE_WRITE_FAILED,
    Cause(
        "worker_lost",
        "The worker was lost during the apply",
        "The worker died or lost touch with the portal. An apply is never retried, and more may "
        "have been done than the worker last reported.",
        [_CHECK_UNFINISHED, _RECOVER, "Plan again."],
        signs=["^The worker stopped during the apply"],
    ),
    Cause(
        "worker_stopped",
        "The worker was lost",
        "The worker died or lost touch with the portal before anything was changed.",
        ["Try again. If it keeps happening, have a portal administrator read the worker's log."],
        signs=["^The worker stopped before"],
    ),
    Cause(
        "push_unverified",
        "It is not known what the backend holds",
        "The state was pushed, but reading it back did not show what was approved.",
        [
            "Compare the backend's state with the backup in the history on the State tab.",
            "Ask for the repair on the stack's page. Nothing else is applied until then.",
        ],
        signs=["^The push could not be verified", "^After the push, the backend holds other"],
    ),
    Cause(
        "portal_restored",
        "The portal was restored from a backup",
        "The backup was made before this run ended, so the portal does not know how it went on.",
        [
            "If it may have been applied, check its resources at the provider.",
            _RECOVER,
            "Plan again.",
        ],
        signs=["^The portal was restored from a backup"],
    ),
    KILLED,
    TIMED_OUT,
    INTERRUPTED,
)
