"""The patterns with which a stack calls more files documentation."""

from collections.abc import Sequence

from apps.core.errors import Invalid
from apps.stacks.git_input import checking
from iacportal import git

_FIELD = "documentation_paths"


def documentation_cleaned(patterns: Sequence[str]) -> list[str]:
    with checking(_FIELD):
        cleaned = [git.clean_path(pattern) for pattern in patterns]
    for pattern in cleaned:
        if pattern.startswith("!"):
            raise Invalid(
                f"{pattern} makes an exception, which a pattern cannot. To keep a document "
                "watched, add it to the extra watched paths.",
                field=_FIELD,
            )
        if not pattern.strip("*?/."):
            raise Invalid(
                f"{pattern} would match every file. Name a folder or a kind of file, such as "
                "docs/ or *.png.",
                field=_FIELD,
            )
    return list(dict.fromkeys(cleaned))
