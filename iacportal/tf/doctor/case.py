"""Everything that a check is given, and the ways in which it can end."""

from collections.abc import Iterable

from msgspec import Struct

from iacportal.tf.doctor.facts import Facts, Unknown
from iacportal.tf.doctor.inventory import backend_in_use
from iacportal.tf.doctor.providers import read_providers
from iacportal.tf.doctor.report import Evidence, Status
from iacportal.tf.doctor.tree import Tree
from iacportal.tf.formats.events import Diagnostic


class Case:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.tree = Tree(facts)
        self.providers = read_providers(facts, self.tree)
        self.backend = backend_in_use(facts, self.tree)


class Verdict(Struct):
    status: Status
    summary: str
    evidence: list[Evidence] = []
    fix: str = ""


def skipped(fact: Unknown | None, otherwise: str) -> Verdict:
    reason = fact.reason if fact else otherwise
    return Verdict("skipped", f"Not checked, because {reason.rstrip('.')}.")


def warn_of(evidence: Iterable[Evidence], *, clean: str, found: str, fix: str) -> Verdict:
    distinct = list(dict.fromkeys(evidence))
    return Verdict("warn", found, distinct, fix) if distinct else Verdict("pass", clean)


def quoted(diagnostics: Iterable[Diagnostic]) -> list[Evidence]:
    """Errors first. Snippets are left out, since a source line can hold a secret."""
    ordered = sorted(diagnostics, key=lambda each: each.severity != "error")
    return [Evidence(_sentence(each), each.file, each.line) for each in ordered]


def _sentence(diagnostic: Diagnostic) -> str:
    return ": ".join(filter(None, (diagnostic.address, diagnostic.summary, diagnostic.detail)))
