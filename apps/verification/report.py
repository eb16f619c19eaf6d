"""What verifying an apply found, and the verdict that follows from it."""

from typing import Literal

from msgspec import Struct, field

FORMAT_VERSION = 1


class Unsettled(Struct, frozen=True):
    address: str
    action: str
    attributes: list[str]
    reason: str = ""


class Convergence(Struct, frozen=True):
    """What a fresh plan would still do. `problem` says why there is no such plan."""

    problem: str = ""
    count: int = 0
    unsettled: list[Unsettled] = []  # The first of `count`.
    changing_outputs: list[str] = []


class ProbeResult(Struct, frozen=True):
    name: str
    kind: str
    target: str
    passed: bool
    detail: str
    attempts: int = 0


class Probing(Struct, frozen=True):
    """`problem` says why the probes could not be run."""

    problem: str = ""
    skipped_after_destroy: bool = False
    results: list[ProbeResult] = []

    @property
    def failed(self) -> list[ProbeResult]:
        return [result for result in self.results if not result.passed]


class Report(Struct, frozen=True):
    convergence: Convergence
    probing: Probing = field(default_factory=Probing)

    @property
    def verdict(self) -> Literal["verified", "unverified", "failed"]:
        if self.convergence.count or self.probing.failed:
            return "failed"
        return "unverified" if self.convergence.problem or self.probing.problem else "verified"

    @property
    def summary(self) -> str:
        return f"{self._settling} {self._probes}"

    @property
    def _settling(self) -> str:
        if self.convergence.problem:
            return "It is not known whether the stack has settled."
        if count := self.convergence.count:
            return f"{count:,} {'resource does' if count == 1 else 'resources do'} not settle."
        return "A fresh plan would change no resource."

    @property
    def _probes(self) -> str:
        probing = self.probing
        if probing.problem:
            return "The probes could not be run."
        if probing.skipped_after_destroy:
            return "Probes are skipped after a destroy."
        if not probing.results:
            return "The stack has no probes, so nothing was checked from outside."
        if failed := len(probing.failed):
            return f"Probes failed: {failed} of {len(probing.results)}."
        return "Every probe passed."
