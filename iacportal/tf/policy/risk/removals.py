"""Rules about what a plan deletes or replaces."""

from collections.abc import Iterator

from iacportal.tf.formats.plan import Plan, ResourceChange
from iacportal.tf.policy.findings import Finding
from iacportal.tf.policy.risk.configuration import Configuration
from iacportal.tf.policy.risk.knowledge import Guard, Profile, profile_of
from iacportal.tf.policy.risk.lockouts import Authoritative
from iacportal.tf.policy.risk.settings import Protection, Public, switched_off
from iacportal.tf.policy.risk.subject import matches, values_among, values_at
from iacportal.tf.policy.rules import RULES

_BACKUP = "Before you approve, ask where the latest backup is, and for the way back from it."
_USERS = "Find out what still uses it, and how long that can do without."

# What is at stake with each kind of critical resource, and what to do about it.
LOSSES = {
    "database": f"All of its data goes with it. {_BACKUP}",
    "disk": f"The files on it go with it. {_BACKUP}",
    "bucket": f"Its objects go with it, and someone else may claim its name. {_BACKUP}",
    "stream": f"Records that are not yet consumed go with it. {_BACKUP}",
    "queue": f"The messages that wait in it go with it, and its senders fail. {_USERS}",
    "topic": f"Its publishers fail, and its subscribers get nothing more from it. {_USERS}",
    "subscription": "The messages that wait in it go with it, and those sent meanwhile never "
    f"reach its consumer. {_USERS}",
    "Helm release": "Everything that it installed is removed, which can include volume claims "
    f"and their data. {_BACKUP}",
    "backup": "It may be the only way back to some data. Ask which other backup remains.",
    "log store": f"The records in it go with it. {_BACKUP}",
    "registry": f"Its images and packages go with it, so deployments can fail. {_BACKUP}",
    "repository": f"Its history goes with it. {_BACKUP}",
    "namespace": f"Everything in it goes too, volume claims and secrets included. {_BACKUP}",
    "resource container": f"Everything in it can go too, managed here or not. {_BACKUP}",
    "secret": "Whatever reads it fails or is locked out. Ask for a backup of its value, and for "
    "the way back.",
    "key": "What it encrypted or signed can become unusable for good. Find out what depends on "
    "it, and move that to another key first.",
    "certificate authority": "It can no longer issue, renew or revoke certificates, and its key "
    "cannot be had again. Find out what trusts it, and move that to another first.",
    "forwarding rule": f"What it receives is no longer passed on. {_USERS}",
    "instance": "It goes down, and what is on its local disks is lost. Make sure that its work "
    "can move, and ask for a backup of anything that it keeps.",
    "cluster": "Everything that runs on it goes down. Make sure that its work can move, and ask "
    "for a backup of anything that it keeps.",
    "address": "The same address cannot be had again, so DNS entries and allow-lists that name it "
    "break. Find those first.",
    "DNS entry": f"Names stop resolving, and caches prolong the outage. {_USERS}",
    "network": f"Traffic through it stops. {_USERS}",
    "identity": "Whatever signs in with it is locked out, and a new one of the same name does not "
    f"inherit its access. {_USERS}",
}
DATA_STORES = ("database", "disk", "bucket")

_NAMING = "id arn name bucket self_link resource_manager_id"


def removal_findings(
    removed: list[ResourceChange], configuration: Configuration
) -> Iterator[Finding]:
    profiles = [profile_of(resource) for resource in removed]
    gone = {
        name
        for resource, profile in zip(removed, profiles, strict=True)
        if profile.kind
        for name in values_among(resource.change.before, _NAMING)
        if type(name) is str
    }
    for resource, profile in zip(removed, profiles, strict=True):
        is_replaced = "create" in resource.change.actions
        verb = "replaced" if is_replaced else "deleted"
        guard = None if is_replaced or resource.deposed else profile.guard
        is_renewed = is_replaced and resource.type in profile.tables.renewed.split()
        if profile.kind and not is_renewed:
            yield RULES["critical-delete"].finding(
                resource.address, f"This {profile.kind} is {verb}. {LOSSES[profile.kind]}"
            )
        elif lockout := _lockout(resource, profile, configuration):
            yield lockout
        elif guard and _was_guarding(resource, profile, guard, gone):
            yield switched_off(resource.address, guard.what, "Deleting it")
        elif resource.action_reason != "replace_because_tainted":
            yield RULES["other-delete"].finding(
                resource.address,
                f"It is {verb}, which can interrupt whatever uses it. Check that this is meant.",
            )


def _lockout(
    resource: ResourceChange, profile: Profile, configuration: Configuration
) -> Finding | None:
    lists = (check for check, _ in profile.checks if isinstance(check, Authoritative))
    return next(filter(None, (each.removal(resource, configuration) for each in lists)), None)


def _was_guarding(resource: ResourceChange, profile: Profile, guard: Guard, gone: set[str]) -> bool:
    """Not if it was off already, or if what it protects goes too and has its own finding."""
    before = resource.change.before
    if any(type(name) is str and name in gone for name in values_among(before, guard.target)):
        return False
    public = (check for check, _ in profile.checks if isinstance(check, Public))
    if any(matches(each.when, value) for each in public for value in values_at(before, each.path)):
        return False
    switches = [
        check
        for check, _ in profile.checks
        if isinstance(check, Protection)
        and not check.if_offered
        and values_among(before, check.path)
    ]
    return not switches or any(switch.is_on(before) for switch in switches)


def extent_findings(
    plan: Plan, removed: list[ResourceChange], threshold: int, *, destroy: bool
) -> Iterator[Finding]:
    if destroy or _looks_like_destroy(plan, removed):
        yield RULES["destroy-plan"].finding(
            "",
            "This plan destroys the whole stack. Make sure that it is the right stack and "
            "environment, and ask for a backup of every data store and for the way back.",
        )
    if len(removed) > threshold:
        yield RULES["mass-delete"].finding(
            "",
            f"This plan deletes or replaces {len(removed)} objects, more than the threshold of "
            f"{threshold}. That often comes from a wrong variable, workspace or renamed module. "
            "Check that each one is meant, or split the change.",
        )


def _looks_like_destroy(plan: Plan, removed: list[ResourceChange]) -> bool:
    """A plan does not state its mode, but only a destroy deletes, for no reason, what is coded."""
    managed = (each for each in plan.resource_changes or () if each.mode == "managed")
    if not removed or any(
        each.change.actions != ("delete",) or each.action_reason for each in managed
    ):
        return False
    configuration = Configuration(plan)
    return any(configuration.block(each) is not None for each in removed if not each.deposed)
