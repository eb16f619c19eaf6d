"""The names, IDs and places that make a diagnosis specific, read from the errors that fit it."""

import json
import re
from collections.abc import Iterable, Sequence

from iacportal.tf.diagnosis.model import Complaint
from iacportal.tf.masking.scrubber import HIDDEN

_NAMES_LISTED = 5
_LOCK_ID = re.compile(r"already locked: ID=(\S+)")
_LOCK_INFO = re.compile(
    r"Lock Info: ID: (?P<id>\S+) Path:.{0,1000}? Operation: (?:OperationType)?(?P<operation>\w*)"
    r" ?Who: (?P<who>.{1,200}?) Version:.{0,50}? Created: (?P<created>[\d-]+ [\d:]+)\S* \+0000"
)
# The ID goes into a command that people paste.
_PLAIN_ID = re.compile(r"\w[\w.:/-]*")

_UNKNOWN_IMPORT_ID = "REPLACE_WITH_ITS_ID"
_IMPORT_IDS = (
    r'resource with the ID "([^"]+)" already exists',
    r"The resource '(projects/[^']+)' already exists",
    r'^namespaces "([^"]+)" already exists',
)
# AWS errors give a name. Other types are imported by an ARN, a URL or an ID that AWS made up.
_IMPORTED_BY_NAME = re.compile(
    r"(?:^|\.)aws_(?:cloudwatch_log_group|db_instance|db_parameter_group|db_subnet_group"
    r"|dynamodb_table|ecr_repository|eks_cluster|iam_group|iam_instance_profile|iam_role|iam_user"
    r"|key_pair|kms_alias|lambda_function|rds_cluster|s3_bucket|ssm_parameter)\."
)
_AWS_NAME = r"^(?:creating|importing) [\w ]+ \(([^\s()]+)\):"


def lock(complaints: Sequence[Complaint]) -> dict[str, str]:
    text = complaints[0].text
    named, info = _LOCK_ID.search(text), _LOCK_INFO.search(text)
    lock_id = named[1] if named else info["id"] if info else ""
    # Terraform 1.11 describes the caller's own attempt under "Lock Info" for an http backend.
    if info and info["id"] == lock_id:
        purpose = f" for `{info['operation'].lower()}`" if info["operation"] else ""
        holder = f"`{info['who']}` took it{purpose} at {info['created']} UTC."
    else:
        holder = "The engine did not report who holds it."
    return {"holder": holder, "lock_id": lock_id if _PLAIN_ID.fullmatch(lock_id) else "LOCK_ID"}


def variables(complaints: Sequence[Complaint]) -> dict[str, str]:
    names = _found(r'variable "([^"]+)"', complaints)
    return {"names": _listed(names, "a variable"), "name": names[0] if names else "NAME"}


def protected(complaints: Sequence[Complaint]) -> dict[str, str]:
    addresses = _found(
        r"Resource (?:instance )?(.{1,500}?) has (?:lifecycle\.)?prevent", complaints
    )
    return {"names": _listed(addresses, "a resource")}


def cycle(complaints: Sequence[Complaint]) -> dict[str, str]:
    members = complaints[0].text.partition("Cycle: ")[2].split(", ")
    names = (re.sub(r" \([\w ]+\)$", "", member) for member in members)
    return {"names": _listed(names, "some objects")}


def kinds(complaints: Sequence[Complaint]) -> dict[str, str]:
    return {"names": _listed(_found(r'no matches for kind "(\w+)"', complaints), "in a manifest")}


def actions(complaints: Sequence[Complaint]) -> dict[str, str]:
    pattern = r"(?:to perform:|perform action|Required|Permission) '?(\w+[:./][\w:./]*\w)"
    return {"names": _listed(_found(pattern, complaints), "what the error names")}


def addresses(complaints: Sequence[Complaint]) -> dict[str, str]:
    return {"names": _listed((each.address for each in complaints), "a resource")}


def places(complaints: Sequence[Complaint]) -> dict[str, str]:
    return {"names": _listed((each.place for each in complaints), "the place that it names")}


def imports(complaints: Sequence[Complaint]) -> dict[str, str]:
    blocks = {
        each.address: f"import {{\n  to = {each.address}\n  id = {_quoted(_import_id(each))}\n}}\n"
        for each in complaints
        if each.address
    }
    snippet = "\n".join(blocks.values())
    fill_in = " The provider's page for the resource says what its ID looks like."
    return {
        **addresses(complaints),
        "snippet": snippet,
        "fill_in": fill_in if _UNKNOWN_IMPORT_ID in snippet or not snippet else "",
    }


def _import_id(complaint: Complaint) -> str:
    by_name = [_AWS_NAME] if _IMPORTED_BY_NAME.search(complaint.address) else []
    for pattern in (*_IMPORT_IDS, *by_name):
        if (match := re.search(pattern, complaint.text)) and HIDDEN not in match[1]:
            return match[1]
    return _UNKNOWN_IMPORT_ID


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("${", "$${").replace("%{", "%%{")


def _found(pattern: str, complaints: Sequence[Complaint]) -> list[str]:
    return [name for each in complaints for name in re.findall(pattern, each.text)]


def _listed(names: Iterable[str], otherwise: str) -> str:
    shown = [f"`{name}`" for name in sorted(set(names)) if name]
    if len(shown) > _NAMES_LISTED:
        shown[_NAMES_LISTED:] = [f"{len(shown) - _NAMES_LISTED} more"]
    *others, last = shown or [otherwise]
    return f"{', '.join(others)} and {last}" if others else last
