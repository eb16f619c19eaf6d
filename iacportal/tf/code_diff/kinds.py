"""What a file is, by its name and by its content, which decides how much of it is shown.

Code outranks the names that would hide it, so that no name or link keeps a command from view.
"""

import codecs
import posixpath
import re
from collections.abc import Collection
from dataclasses import dataclass

from iacportal.git.pointers import VERSION as LFS_VERSION
from iacportal.tf.code_diff.model import Kind
from iacportal.tf.language.configfile import read_var_file
from iacportal.tf.language.hcl import Source

_CONFIG = re.compile(r".*\.(tf|tofu)(\.json)?", re.DOTALL)
_SCRIPT = re.compile(
    r".*\.(sh|bash|zsh|ps1|bat|cmd|py|rb|pl|php|[mc]?js|ts|go|sql|mk)|makefile|dockerfile.*"
)
_TEMPLATE = (".tftpl", ".tpl", ".tmpl", ".j2")
_STATE = re.compile(r".*\.tf(state|plan)\b.*")
_VALUES = re.compile(
    r".*\.(tfvars|tfbackend|env)(\..*)?|\.env.*"
    r"|.*(vars|backend|secret|credential|password|kubeconfig).*\.(json|ya?ml|conf|ini|toml)"
)
_SECRET = re.compile(
    r".*\.(pem|key|p8|p12|pfx|jks|ppk|gpg|secret|token)|id_(rsa|dsa|ecdsa|ed25519)[\w-]*"
    r"|[._]?(netrc|npmrc|pypirc|pgpass|htpasswd|terraformrc|tofurc|git-credentials|dockercfg)"
    r"|(.*[\W_])?(secrets?|credentials?|passw(or)?ds?|tokens?|kubeconfig|key)(\.txt)?"
)
_STATE_KEYS = ({"lineage", "terraform_version"}, {"serial", "resources", "values", "variables"})
_JSON_KEY = re.compile(r'"(\w+)\\?"\s*:')
_KUBERNETES_SECRET = re.compile(r"""^[ \t]*"?kind"?:[ \t]*["']?(Secret|Config)\b""", re.MULTILINE)
# Not the bare words, which a file of values may have in a remark.
_UNIT_COMMAND = re.compile(r'\b((before|after|error)_hook|provisioner)\s*"|\brun_cmd\s*\(')
_ENV = re.compile(r"\.env.*|.*\.env")
# A substitution, or a line that neither assigns nor is a remark.
_SHELL_COMMAND = re.compile(r"\$\(|`|^[ \t]*+(?!#|(export +)?\w+ *=)\S+[ \t]+\S", re.MULTILINE)
_NO_SETTING = re.compile(r"/\*(?s:.*?)(?:\*/|\Z)|^[ \t]*(?:#|//|;|\[).*", re.MULTILINE)
_ASSIGNED = re.compile(r'\s*(?:export\s+)?"?([A-Za-z_][\w.-]*)"?\s*=')
_SHELL_CONSTANT = re.compile(
    r"""\s*+(#.*+|(export\s+)?\w+=('[^']*'|"(?!.*\$\()[^"`]*"|[\w@%+=:,./-]*))?\s*"""
)


@dataclass(frozen=True)
class Clues:
    """What the code of either side, and the stack's settings, say about other files."""

    # The stack's var files and backend files, with links followed.
    given_files: Collection[str]
    variables: Collection[str]
    secret_variables: Collection[str]
    # All of Terragrunt's files, since what they name may become a unit's inputs.
    unit_code: str


def is_config(path: str) -> bool:
    return _CONFIG.fullmatch(path) is not None


def is_hcl(path: str) -> bool:
    return path.endswith((".hcl", ".hcl.json"))


def is_script(path: str) -> bool:
    return _SCRIPT.fullmatch(posixpath.basename(path).lower()) is not None


def is_code(path: str) -> bool:
    return is_config(path) or is_hcl(path) or is_script(path) or path.endswith(_TEMPLATE)


def decoded(content: bytes) -> str:
    """Without a BOM, and with plain line ends. A byte that is no UTF-8 is spelled out."""
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = content.decode("utf-16" if is_wide else "utf-8-sig", errors="backslashreplace")
    return text.replace("\r\n", "\n")


def kind_of(paths: list[str], content: bytes, text: str, clues: Clues) -> Kind:
    """`paths` are the file's own, and those of the links to it."""
    names = [posixpath.basename(path).lower() for path in paths]
    is_program = text.startswith("#!") or any(map(is_script, paths))
    is_loaded = any(is_config(path) or _runs_as_unit(path, text) for path in paths)
    if len(content) < 1024 and LFS_VERSION.match(content):
        return "lfs"
    # A stray NUL does not stop code from running. Text of mostly NULs could not be scrubbed.
    if text.count("\0") > (len(text) // 10 if is_program or is_loaded else 0):
        return "binary"
    if _is_state(text, is_code=is_program or is_loaded):
        return "state"
    if any(path in clues.given_files for path in paths):
        return "values"
    if is_loaded:
        return "config"
    if is_program:
        return "values" if all(map(_SHELL_CONSTANT.fullmatch, text.split("\n"))) else "script"
    if any(map(_STATE.fullmatch, names)):
        return "state"
    if any(map(_VALUES.fullmatch, names)):
        return "values"
    if any(map(_SECRET.fullmatch, names)):
        return "secret"
    if _holds_values(paths[0], text, clues):
        return "values"
    return "config" if is_hcl(paths[0]) else "text"


def mixes_in_a_command(paths: list[str], text: str) -> bool:
    """Whether a file of values is one that Terragrunt or a shell would also run."""
    if any(path.endswith(".hcl.json") for path in paths):
        return _UNIT_COMMAND.search(text) is not None
    is_sourced = any(_ENV.fullmatch(posixpath.basename(path).lower()) for path in paths)
    return is_sourced and _SHELL_COMMAND.search(text) is not None


def _runs_as_unit(path: str, text: str) -> bool:
    """One of Terragrunt's files that can have a hook, write code or run a command."""
    if not path.endswith(".hcl"):
        return False
    blocks = Source(text).body.blocks
    has_block = any(each.type in ("terraform", "generate") for each in blocks)
    return has_block or _UNIT_COMMAND.search(text) is not None


def _is_state(text: str, *, is_code: bool) -> bool:
    """Or a plan's JSON. In other files than code, it may be cut short or wrapped."""
    if not any(key in text for key in _STATE_KEYS[0]):
        return False
    keys = _json_names(text) if is_code else _JSON_KEY.findall(text)
    return not any(some.isdisjoint(keys) for some in _STATE_KEYS)


def _holds_values(path: str, text: str, clues: Clues) -> bool:
    is_template = path.endswith(_TEMPLATE)
    if path.endswith(".hcl.json") or (not is_template and _KUBERNETES_SECRET.search(text)):
        return True
    if path.endswith((".json", ".yaml", ".yml")) and posixpath.basename(path) in clues.unit_code:
        return True
    if names := _json_names(text):
        declared = sum(name in clues.variables for name in names)
        return 2 * declared >= len(names) or any(n in clues.secret_variables for n in names)
    lines = [line for line in _NO_SETTING.sub("", text).split("\n") if line.strip()]
    if not lines or not (first := _ASSIGNED.match(lines[0])) or (is_template and "${" in text):
        return False
    source = Source(text)
    if source.error_line is None:
        is_unit = is_hcl(path) and "inputs" in source.body.values()
        return not (source.body.blocks or is_unit)
    return first[1] in clues.variables or all(map(_ASSIGNED.match, lines))


def _json_names(text: str) -> list[str]:
    is_object = text.lstrip().startswith("{")
    return [each.name for each in read_var_file(".json", text.encode())] if is_object else []
