"""Where a module comes from, and whether that can change under the same code."""

import re
from typing import Literal
from urllib.parse import parse_qs

from iacportal.tf.doctor.versions import has_ceiling

Kind = Literal["local", "registry", "git", "other"]

_GIT = re.compile(r"git::|[\w-]+@[\w.-]+:|(github\.com|bitbucket\.org)/")
_REGISTRY = re.compile(r"([\w-]+(\.[\w-]+)+(:\d+)?/)?[\w-]+/[\w-]+/[a-z0-9]+(//.*)?")
_COMMIT = re.compile(r"[0-9a-f]{7,64}", re.IGNORECASE)
_TAG = re.compile(r"(refs/)?tags/.+|(.*[/_@-])?(v?\d+(\.\d+)+([-+][\w.-]+)?|v\d+)|\d[\d-]+")
_BRANCH = re.compile(r"(refs/)?heads/|(feat|feature|fix|bugfix|hotfix|release|releases)/")
_USER = re.compile(r"(?<=://)(?!git@)[^?#]*@(?=[^@/]*(?:/|$))")
_SHOWN_PARAMETERS = ("ref", "rev", "tag", "digest", "depth", "archive")


def kind_of(source: str) -> Kind:
    if source.startswith(("./", "../", ".\\", "..\\")):
        return "local"
    if _GIT.match(source):
        return "git"
    return "registry" if _REGISTRY.fullmatch(source) else "other"


def revision(source: str) -> str:
    parameters = parse_qs(source.partition("?")[2].replace("+", "%2B"))
    found = (parameters[name][0] for name in ("ref", "rev", "digest", "tag") if name in parameters)
    return next(found, "").partition("//")[0]


def shown(source: str) -> str:
    """The source without a user, a password, a key or a signature."""
    place, _, query = _USER.sub("", source).partition("?")
    kept = [each for each in query.split("&") if each.partition("=")[0] in _SHOWN_PARAMETERS]
    return f"{place}?{'&'.join(kept)}" if kept else place


def why_it_moves(source: str, constraint: str | None) -> str:
    """Empty for a pinned source. `constraint` is None if it is an expression."""
    kind, ref = kind_of(source), revision(source)
    if kind == "registry" and constraint is not None:
        if not constraint:
            return "has no version"
        return "" if has_ceiling(constraint) else f"takes any newer version ({constraint})"
    if source.startswith("oci://"):
        return "follows the latest image" if ref in ("", "latest") else ""
    if kind != "git" and not source.startswith("hg::"):
        return ""
    if not ref:
        return "has no ref, so it follows the default branch"
    is_fixed = _COMMIT.fullmatch(ref) or (_TAG.fullmatch(ref) and not _BRANCH.match(ref))
    return "" if is_fixed or "${" in ref else f"follows {ref}, which looks like a branch"
