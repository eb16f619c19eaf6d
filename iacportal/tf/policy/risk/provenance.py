"""Rules about what a plan was made with: engine, providers, modules, programs and tokens."""

import re
from collections.abc import Iterator

from iacportal.tf.formats.plan import Plan, without_keys
from iacportal.tf.formats.toolchain import (
    Toolchain,
    configured_resources,
    module_calls,
    programs,
    source_ref,
)
from iacportal.tf.policy.findings import Finding
from iacportal.tf.policy.rules import RULES

_LOCAL = ("./", "../", ".\\", "..\\", "/")
_REGISTRY = re.compile(r"(?!github\.com/|bitbucket\.org/)([\w.:-]+/)?[\w-]+/[\w-]+/\w+(//.*)?")
_EXACT_VERSION = re.compile(r"\s*=?\s*v?\d[\w.+-]*\s*")
_FIXED_REF = re.compile(r"(sha256:)?[0-9a-f]{7,64}|v?\d+|(.*\D)?\d+\.\d+(\.\d+)*([-+].*)?")
_FIXED_ARCHIVE = re.compile(r"[?&](checksum|version)=|\d\.\d+\.\d[^/]*\.(zip|t?gz|t?bz2|t?xz)")
_LONGEST_SOURCE = 500

TOKEN_SOURCES = (
    "aws_eks_cluster_auth",
    "aws_ecr_authorization_token",
    "aws_ecrpublic_authorization_token",
    "aws_codeartifact_authorization_token",
    "aws_redshift_cluster_credentials",
    "aws_redshiftserverless_credentials",
    "azurerm_storage_account_sas",
    "google_client_config",
    "google_service_account_access_token",
    "google_service_account_id_token",
    "google_service_account_jwt",
    "github_app_token",
    "vault_aws_access_credentials",
    "vault_azure_access_credentials",
)


def version_findings(now: Toolchain, then: Toolchain) -> Iterator[Finding]:
    if now.engine and then.engine and now.engine != then.engine:
        yield RULES["engine-changed"].finding(
            "",
            f"This plan was made with {now.engine}, and the last apply with {then.engine}. The "
            "state it writes may be unreadable to the old engine. Make sure that the switch is "
            "meant, and that you have a copy of the state to go back to.",
        )
    elif now.engine_version and then.engine_version not in ("", now.engine_version):
        yield _version_finding("", "The engine", then.engine_version, now.engine_version)
    for source, version in now.providers.items():
        if (old := then.providers.get(source, version)) != version:
            yield _version_finding("", f"The provider {source}", old, version)
    for address, version in now.modules.items():
        if (old := then.modules.get(address, version)) != version:
            yield _version_finding(address, "This module", old, version)


def _version_finding(address: str, what: str, old: str, new: str) -> Finding:
    return RULES["version-changed"].finding(
        address,
        f"{what} went from {old} to {new} since the last apply. That can change resources whose "
        "code is untouched. Read its release notes, and look for changes that nobody asked for.",
    )


def module_findings(plan: Plan, now: Toolchain, then: Toolchain) -> Iterator[Finding]:
    for address, call in module_calls(plan):
        source, constraint = call.get("source"), call.get("version_constraint")
        if not source or not isinstance(source, str) or source.startswith(_LOCAL):
            continue
        source = source[-_LONGEST_SOURCE:]
        if constraint or _REGISTRY.fullmatch(source):
            resolved = now.modules.get(address)
            is_as_applied = resolved and resolved == then.modules.get(address)
            if is_as_applied or _EXACT_VERSION.fullmatch(str(constraint)):
                continue
            fix = "Set `version` to one exact version: the lock file does not cover modules."
        elif _FIXED_REF.fullmatch(source_ref(source)) or _FIXED_ARCHIVE.search(source):
            continue
        else:
            fix = "Name a release tag or a commit in its source, with `?ref=`."
        yield RULES["unpinned-module"].finding(
            address,
            "This remote module is not pinned to one version, so its code can change without a "
            f"commit here. {fix}",
        )


def program_findings(plan: Plan, last_applied: Toolchain | None) -> Iterator[Finding]:
    known = set(last_applied.programs if last_applied else ())
    new = [program for program in programs(plan) if program.key not in known]
    if new and last_applied is None:
        # With nothing to compare, a provisioner counts when this plan can make it run.
        running = {
            without_keys(each.address)
            for each in plan.resource_changes or ()
            if "create" in each.change.actions or "delete" in each.change.actions
        }
        new = [each for each in new if not each.provisioner or each.address in running]
    for address, provisioner in dict.fromkeys((each.address, each.provisioner) for each in new):
        what = (
            f"It has a new {provisioner} provisioner, which acts during the apply"
            if provisioner
            else "It runs an external program, even while planning"
        )
        yield RULES["new-program"].finding(
            address,
            f"{what}, with the stack's credentials. The diff cannot show what that does, so read "
            "it in the code.",
        )


def token_findings(plan: Plan) -> Iterator[Finding]:
    sources = [
        f"{prefix}{block.get('address')}"
        for prefix, block in configured_resources(plan)
        if block.get("mode") == "data" and block.get("type") in TOKEN_SOURCES
    ]
    prior = plan.prior_state.values if plan.prior_state else None
    if prior:
        read = {without_keys(each.address) for each in prior.resources() if each.mode == "data"}
        sources = (
            sorted(
                address for address in read if address.rpartition(".")[0].endswith(TOKEN_SOURCES)
            )
            or sources
        )
    if not sources:
        return
    read_at_apply = {
        without_keys(each.address)
        for each in plan.resource_changes or ()
        if each.change.actions == ("read",)
    }
    for address in sources:
        if address not in read_at_apply:
            yield RULES["frozen-token"].finding(
                address,
                "It read a short-lived token, which is now frozen into the plan. If the token "
                "expires before the apply, the apply fails part-way. Apply soon, or have the "
                "provider fetch its own token, with an `exec` block or an ephemeral resource.",
            )
