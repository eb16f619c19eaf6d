"""Installs the tools that are not there yet."""

from collections.abc import Sequence

from iacportal.tools.cache import installed, staging_area
from iacportal.tools.catalog import Spec


def install(specs: Sequence[str]) -> None:
    """Install each NAME[=VERSION]. Needs no network for what is already there."""
    wanted = [Spec.parse(text).or_pinned() for text in specs]
    if not _missing(wanted):
        return
    from iacportal.tools import conda  # slow to import, and rarely needed

    with staging_area() as staging:
        # Another process may have installed some while this one waited for its turn.
        conda.install(_missing(wanted), staging)


def _missing(specs: list[Spec]) -> list[Spec]:
    return [
        spec
        for spec in specs
        if not any(spec.allows(each.version) for each in installed(spec.tool))
    ]
