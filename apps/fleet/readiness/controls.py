"""Items on how the stack is run: its credentials, its policy, its review and its drift checks."""

from django.template.defaultfilters import pluralize

from apps.fleet.readiness.credential_signs import AWS_KEY, AWS_SESSION
from apps.fleet.readiness.evidence import DRIFT_CHECKED_WITHIN, Evidence
from apps.fleet.readiness.verdicts import (
    Judgement,
    day,
    failed,
    not_applicable,
    passed,
    some_of,
    unknown,
)
from apps.policies.models import Level

# The built-in rules that stand between a plan and lost data or an open door.
GUARDING_RULES = (
    "access-replaced",
    "critical-delete",
    "data-loss",
    "destroy-plan",
    "iam-widened",
    "made-public",
    "mass-delete",
    "open-ingress",
    "protection-off",
    "unencrypted",
)
PRODUCTION_APPROVALS = 2

_NEED_NO_CREDENTIALS = {
    f"hashicorp/{name}"
    for name in ("archive", "cloudinit", "local", "null", "random", "time", "tls")
}
_FEDERATE = "Under Cloud identity in the stack's settings, give it AWS roles or an identity token."
_SCHEDULE = "In the stack's drift settings, schedule a check at least weekly."


def credentials(evidence: Evidence) -> Judgement:
    signs = evidence.credentials
    # With a session token, an AWS key is a temporary one.
    in_session = {phase for sign in signs if sign.name == AWS_SESSION for phase in sign.phases}
    static = [
        f"`{sign.name}`"
        for sign in signs
        if sign.is_static and not (sign.name in AWS_KEY and sign.phases <= in_session)
    ]
    if static:
        said = f"The stack's variables hold static cloud keys: {some_of(static)}."
        return failed(said, f"{_FEDERATE} Then delete the keys, and revoke them.")
    if passing := [sign for sign in signs if not sign.is_static]:
        named = some_of(f"`{sign.name}`" for sign in passing)
        if lacking := {"plan", "apply"}.difference(*(sign.phases for sign in passing)):
            said = f"The {lacking.pop()} does not get {named}, so its credentials are not known."
            return unknown(said, _FEDERATE)
        return passed(f"The stack has {named}, and no static cloud key among its variables.")
    if _needs_no_credentials(evidence):
        return not_applicable("No provider or provisioner of the stack reaches a service.")
    return unknown(
        "No variable shows the cloud credentials. They may come from the worker's host or from "
        "the code, where the portal cannot see how long they last.",
        _FEDERATE,
    )


def _needs_no_credentials(evidence: Evidence) -> bool:
    if not (code := evidence.code) or not evidence.state_is_in_portal:
        return False
    return (
        all(provider.source in _NEED_NO_CREDENTIALS for provider in code.inventory.providers)
        # The doctor looks for provisioners in the stack's own code only.
        and all(module.kind == "local" and module.is_read for module in code.inventory.modules)
        and code.status_of("hygiene.provisioners") == "pass"
    )


def policy(evidence: Evidence) -> Judgement:
    environment = evidence.stack.environment
    gaps = [
        f"`{each.rule}` is {'off' if each.level == Level.OFF else 'only a notice'} in {environment}"
        for each in evidence.rule_settings
        if each.rule in GUARDING_RULES and each.level in (Level.OFF, Level.NOTICE)
    ] + [
        f"the whole stack is exempt from `{each.rule}` until {day(each.expires_at)}"
        for each in evidence.exemptions
        if each.rule in GUARDING_RULES and not each.address_pattern.strip("*")
    ]
    if gaps:
        fix = (
            "Have a portal administrator set each rule to `review` or `block` under Admin → "
            "Policy, and exempt single addresses only."
        )
        return failed(f"Risky changes can pass unflagged: {some_of(gaps, '; ')}.", fix)
    said = f"In {environment}, every rule against loss and exposure needs review or blocks."
    if evidence.rego_sets:
        said += f" Rego sets: {some_of(evidence.rego_sets)}."
    if count := len(evidence.exemptions):
        said += f" The stack has {count:,} exemption{pluralize(count)} in force."
    return passed(said)


def review(evidence: Evidence) -> Judgement:
    environment = evidence.stack.environment
    if runs := evidence.unreviewed_emergencies:
        named = some_of(f"run {run_id}" for run_id in runs)
        said = f"An emergency change ran on one approval, and still awaits its review: {named}."
        return failed(said, "Have another approver review it on the run's page.")
    count = environment.required_approvals
    said = f"{environment} needs {count} approval{pluralize(count)}, never the requester's."
    if environment.is_production and count < PRODUCTION_APPROVALS:
        fix = (
            f"Have a portal administrator require at least {PRODUCTION_APPROVALS} approvals "
            "under Admin → Environments."
        )
        return failed(f"The production environment {said}", fix)
    return passed(f"The environment {said}")


def drift_checks(evidence: Evidence) -> Judgement:
    watch, limit = evidence.watch, DRIFT_CHECKED_WITHIN
    if not evidence.has_drift_schedule:
        return failed("No drift check is scheduled.", _SCHEDULE)
    if watch and watch.is_overdue:
        fix = "On the Drift tab, see why the last check failed or did not start."
        return failed("A scheduled check is overdue.", fix)
    if watch is None or watch.checked_at is None:
        fix = "Wait for the first one, or start one on the Drift tab."
        return unknown("Checks are scheduled, but none has finished yet.", fix)
    last = f"The last good check was on {day(watch.checked_at)}"
    if evidence.now - watch.checked_at > limit:
        return failed(f"{last}, more than {limit.days} days ago.", _SCHEDULE)
    if watch.due_at and watch.due_at - watch.checked_at > limit:
        return failed(f"{last}, and the next is not until {day(watch.due_at)}.", _SCHEDULE)
    return passed(f"{last}, and the next is scheduled.")
