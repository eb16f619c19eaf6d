"""Habits in the repository's own modules that cause trouble later."""

import re

from iacportal.tf.doctor.blocks import Declared
from iacportal.tf.doctor.case import Case, Verdict, warn_of
from iacportal.tf.doctor.secretive import is_secret_name
from iacportal.tf.policy.risk.knowledge import data_store_kind

_IGNORES_ALL = re.compile(r'"?all"?|\[\s*"\*"\s*,?\s*\]')
_REFERENCE = re.compile(r"(?:nonsensitive\(\s*)?(?:\$\{)?([\w.\[\]\"*-]+\.[\w-]+)\}?\s*\)?")
_HARMLESS_ATTRIBUTE = re.compile(r"[._](arn|id|name|version|self_link|path|filename)$")
_GENERATED_PASSWORD = re.compile(r"random_password\..*\.result")


def ignore_all(case: Case) -> Verdict:
    return warn_of(
        (
            setting.evidence(f"{resource.name} ignores all changes.")
            for resource in case.tree.own("resource")
            for lifecycle in resource.inner("lifecycle")
            if (setting := lifecycle.settings.get("ignore_changes"))
            and _IGNORES_ALL.fullmatch(setting.source)
        ),
        clean="No resource ignores all changes.",
        found="Some resources ignore all changes, so neither edits nor drift are ever corrected.",
        fix="List only the attributes that something else manages in `ignore_changes`.",
    )


def child_providers(case: Case) -> Verdict:
    return warn_of(
        (
            block.evidence(f"A child module configures the provider {block.name}.")
            for code in case.tree.own_code[1:]
            for block in code.of("provider")
            # A block with nothing but an alias only declares what the caller has to pass.
            if block.blocks or block.settings.keys() - {"alias", "version"}
        ),
        clean="No local module configures a provider.",
        found="A module with its own provider cannot use `count` or `for_each`, and cannot be "
        "removed in one step.",
        fix="Move the block to the root module, and pass it down with `providers`.",
    )


def provisioners(case: Case) -> Verdict:
    return warn_of(
        (
            provisioner.evidence(f"{resource.name} has a {provisioner.name} provisioner.")
            for resource in case.tree.own("resource")
            for provisioner in resource.inner("provisioner")
        ),
        clean="No resource has a provisioner.",
        found="Provisioners do work that no plan shows, and one that fails taints its resource.",
        fix="Use a provider's own resource, cloud-init or a prepared image instead.",
    )


def unprotected_data(case: Case) -> Verdict:
    return warn_of(
        (
            resource.evidence(f"{resource.name} is a {kind} without `prevent_destroy`.")
            for resource in case.tree.own("resource")
            if (kind := _data_store_kind(resource))
            and not any(each.is_on("prevent_destroy") for each in resource.inner("lifecycle"))
        ),
        clean="No data store lacks `prevent_destroy`.",
        found="A change that forces a replacement would destroy these stores with their data.",
        fix="Add `lifecycle { prevent_destroy = true }` to each one whose data matters.",
    )


def exposed_outputs(case: Case) -> Verdict:
    return warn_of(
        (
            output.evidence(f"output.{output.name} looks secret, and is not marked sensitive.")
            for output in case.tree.own("output")
            if not output.is_on("sensitive") and not output.is_on("ephemeral")
            if _looks_secret(output)
        ),
        clean="No secret-looking output lacks `sensitive`.",
        found="Some outputs may print a secret in every plan and log.",
        fix="Add `sensitive = true` to each one.",
    )


def _data_store_kind(resource: Declared) -> str:
    if len(resource.labels) != 2:
        return ""
    values = {name: setting.value for name, setting in resource.settings.items()}
    return data_store_kind(resource.labels[0], values)


def _looks_secret(output: Declared) -> bool:
    value = output.settings.get("value")
    if value is None or isinstance(value.value, bool) or value.source.startswith("sensitive("):
        return False
    if reference := _REFERENCE.fullmatch(value.source):
        target = reference[1]
        if _HARMLESS_ATTRIBUTE.search(target) and not target.startswith("random_"):
            return False
        if _GENERATED_PASSWORD.fullmatch(target) or is_secret_name(target.rpartition(".")[2]):
            return True
    return is_secret_name(output.name)
