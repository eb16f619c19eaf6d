"""Files that should not be in git."""

import posixpath
import re
from collections.abc import Collection, Iterator

from iacportal.tf.doctor.case import Case, Verdict, skipped, warn_of
from iacportal.tf.doctor.facts import Unknown
from iacportal.tf.doctor.report import Evidence
from iacportal.tf.doctor.secretive import secrets_in
from iacportal.tf.language.configfile import read_var_file

_NO_GIT = "the files in git are not known"
_HEAD_BYTES = 4096
_STATE_NAME = re.compile(r"\.tfstate(\.\d+)?(\.(backup|bak|old|orig|json))?$")
_PLAN_NAME = re.compile(r"(^|[./])tfplan$")
_ABOVE_ROOT = re.compile(r"(\.\./)+[^/]+")
# A plan file is a zip archive that starts with one of these members.
_BINARY_PLAN = re.compile(rb"PK\x03\x04.{26}(tfplan|tfstate|tfconfig/)", re.DOTALL)
_SHOWN = re.compile(rb'"format_version"\s*:\s*"[\d.]+"\s*,\s*"terraform_version"')
_STATE_KEYS = (b'"terraform_version"', b'"serial"', b'"lineage"')


def state_and_plans(case: Case) -> Verdict:
    tracked = case.facts.tracked
    if tracked is None or isinstance(tracked, Unknown):
        return skipped(tracked, _NO_GIT)
    return warn_of(
        (
            Evidence(f"{kind} is in git.", name)
            for name in _in_scope(case, tracked)
            if (kind := _kind(name, case.facts.folder.read(name, _HEAD_BYTES) or b""))
        ),
        clean="No state or plan file is in git.",
        found="State or plan files are in git. They hold secrets in clear.",
        fix="Remove each with `git rm --cached`, add it to .gitignore, and change the secrets "
        "in it: they stay in the history.",
    )


def var_files(case: Case) -> Verdict:
    tracked = case.facts.tracked
    if tracked is None or isinstance(tracked, Unknown):
        return skipped(tracked, _NO_GIT)
    sensitive = {name for name, each in case.tree.root_module.variables.items() if each.sensitive}
    return warn_of(
        (
            Evidence(f"{each.name} holds what looks like a secret.", name, each.line)
            for name in _in_scope(case, tracked)
            if name.endswith((".tfvars", ".tfvars.json"))
            for each in read_var_file(name, case.facts.folder.read(name) or b"")
            if any(secrets_in(each.name, each.value, is_sensitive=each.name in sensitive))
        ),
        clean="No var file in git looks as if it holds a secret.",
        found="Var files in git seem to hold secrets.",
        fix="Supply each from outside git, as a sensitive variable or as TF_VAR_name, and change "
        "it: the old value stays in the history.",
    )


def _in_scope(case: Case, tracked: Collection[str]) -> Iterator[str]:
    """In a repository of many stacks, a neighbour's files are the neighbour's finding."""
    modules = tuple(f"{code.folder}/" for code in case.tree.own_code)
    chosen = {posixpath.normpath(name) for name in case.facts.var_files}
    for name in sorted(tracked):
        is_near = name in chosen or name.startswith(modules) or _ABOVE_ROOT.fullmatch(name)
        if is_near or not name.startswith("../"):
            yield name


def _kind(name: str, head: bytes) -> str:
    is_json = head.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"{")
    if _STATE_NAME.search(name) or (is_json and all(key in head for key in _STATE_KEYS)):
        return "A state file"
    if _PLAN_NAME.search(name) or _BINARY_PLAN.match(head):
        return "A plan file"
    return "A plan or state from `show -json`" if is_json and _SHOWN.search(head) else ""
