"""The catalogue of rules whose level an administrator can set."""

from typing import Literal

from msgspec import Struct

from iacportal.tf.policy.findings import Finding


class Rule(Struct, frozen=True):
    id: str
    title: str
    description: str
    default: Literal["review", "notice", "off"]
    at_least_review: bool = False

    def finding(self, address: str, message: str, snippet: str = "") -> Finding:
        """A rule that is off by default only runs once configured, and then needs review."""
        return Finding(
            self.id, "notice" if self.default == "notice" else "review", address, message, snippet
        )


class RuleOptions(Struct, frozen=True):
    deletion_threshold: int = 10
    required_tags: tuple[str, ...] = ()
    allowed_regions: tuple[str, ...] = ()
    allowed_instance_sizes: tuple[str, ...] = ()
    require_deletion_protection: bool = False


DEFAULT_OPTIONS = RuleOptions()

_CATALOGUE = (
    Rule(
        "critical-delete",
        "Critical resource deleted or replaced",
        "A database, disk, bucket, address, DNS entry, network, instance, identity, key, secret, "
        "queue, registry, repository or Helm release is deleted or replaced.",
        "review",
    ),
    Rule(
        "open-ingress",
        "Ingress opened to the world",
        "A rule is widened to the internet, or a new one opens a port other than 80 and 443.",
        "review",
    ),
    Rule(
        "made-public", "Made public", "Storage, a database or an endpoint becomes public.", "review"
    ),
    Rule(
        "iam-widened",
        "Access widened",
        "Wildcard actions, a public principal or an owner role are granted.",
        "review",
    ),
    Rule(
        "access-replaced",
        "Others' access replaced",
        "A resource that sets a whole policy or list of members takes away everyone else's access.",
        "review",
    ),
    Rule(
        "data-loss",
        "Data lost in place",
        "An expiry is added or widened, a retention is cut short, or a replica is dropped.",
        "review",
    ),
    Rule(
        "protection-off",
        "Protection switched off",
        "Encryption, logging, backups, versioning or deletion protection is switched off.",
        "review",
    ),
    Rule(
        "unencrypted",
        "New unencrypted data store",
        "A data store is created without encryption at rest.",
        "review",
    ),
    Rule(
        "mass-delete",
        "Many deletions",
        "More objects are deleted or replaced than the threshold allows.",
        "review",
    ),
    Rule("destroy-plan", "Destroy plan", "The plan destroys the whole stack.", "review"),
    Rule(
        "taint",
        "Tainted resource",
        "A resource is replaced because it is tainted.",
        "review",
        at_least_review=True,
    ),
    Rule(
        "drift-overwritten",
        "Drift overwritten",
        "The plan undoes a change that was made outside the code.",
        "review",
        at_least_review=True,
    ),
    Rule("drift", "Drift", "Something was changed outside the code.", "review"),
    Rule(
        "managed-twice",
        "Managed twice",
        "The plan takes from a resource what the stack's own attachment or rule put there.",
        "review",
        at_least_review=True,
    ),
    Rule(
        "unpinned-module",
        "Unpinned module",
        "A remote module is not pinned to one version.",
        "review",
    ),
    Rule("engine-changed", "Another engine", "The last apply used another engine.", "review"),
    Rule(
        "state-replaced",
        "Another state",
        "The plan starts from another state than the last apply left, from an older copy of it, "
        "or from another address.",
        "review",
    ),
    Rule(
        "created-again",
        "Created a second time",
        "An apply that broke off has already created the resource, but did not save it.",
        "review",
    ),
    Rule(
        "after-plan-failed",
        "Failed command",
        "One of the stack's commands after a plan failed or ran out of time.",
        "review",
        at_least_review=True,
    ),
    Rule(
        "file-not-sealed",
        "File not kept for the apply",
        "The plan left a file outside its workdir that could not be sealed with it.",
        "review",
    ),
    Rule(
        "not-promoted",
        "Not promoted yet",
        "The stack that goes first has not applied and verified the code that they share.",
        "review",
    ),
    Rule(
        "other-delete",
        "Other delete or replace",
        "Any other resource is deleted or replaced.",
        "notice",
    ),
    Rule(
        "likely-rename",
        "Likely rename",
        "Changes look like a rename or a shift of count or for_each keys.",
        "notice",
    ),
    Rule(
        "unknown-value",
        "Unknown value",
        "A value that a rule needs is only known after the apply.",
        "notice",
    ),
    Rule(
        "version-changed",
        "Version changed",
        "A provider, a module or the engine has another version than at the last apply.",
        "notice",
    ),
    Rule(
        "mixed-refactor",
        "Refactor mixed with changes",
        "The plan both moves resources and changes values.",
        "notice",
    ),
    Rule("new-program", "New program", "A provisioner or an external program is new.", "notice"),
    Rule(
        "frozen-token",
        "Token frozen into the plan",
        "A short-lived token was read while planning, and may expire before the apply.",
        "notice",
    ),
    Rule(
        "default-workspace",
        "Default workspace",
        "The code reads terraform.workspace, and the stack's workspace is default.",
        "notice",
    ),
    Rule("tflint", "tflint", "What tflint finds in the configuration.", "notice"),
    Rule(
        "drift-computed",
        "Changed by the service",
        "The service changed an attribute that it maintains itself.",
        "notice",
    ),
    Rule(
        "file-not-kept",
        "File not kept",
        "The stack writes a file into a folder that no job keeps.",
        "notice",
    ),
    Rule(
        "nothing-shared",
        "No shared code",
        "The stack shares no files with the one that goes first, so nothing was compared.",
        "notice",
    ),
    Rule("check-failed", "Failed check", "A check in the configuration does not hold.", "notice"),
    Rule("format", "Formatting", "Files are not in the engine's canonical format.", "notice"),
    Rule(
        "outside-link",
        "Link out of the repository",
        "Links that lead outside the repository were left out of the checkout.",
        "notice",
    ),
    Rule(
        "code-incomplete",
        "Code not shown",
        "Some of the changed code could not be shown beside the plan.",
        "notice",
    ),
    Rule(
        "required-tags",
        "Required tags",
        "A resource is created without a required tag or label, or loses one.",
        "off",
    ),
    Rule(
        "allowed-regions",
        "Allowed regions",
        "A resource is placed outside the allowed regions.",
        "off",
    ),
    Rule(
        "allowed-instance-sizes",
        "Allowed instance sizes",
        "An instance gets a size that is not allowed.",
        "off",
    ),
    Rule(
        "deletion-protection",
        "Deletion protection required",
        "A data store is created without deletion protection.",
        "off",
    ),
)
RULES = {rule.id: rule for rule in _CATALOGUE}
