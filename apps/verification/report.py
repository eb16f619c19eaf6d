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
    # Such as "destroy", where it was not a normal plan of the whole stack.
    kind: str = ""

    @property
    def headline(self) -> str:
        if self.problem:
            return "It is not known whether the stack has settled"
        if self.count:
            subject = "resource does" if self.count == 1 else "resources do"
            return f"{self.count} {subject} not settle"
        plan = f"{self.kind} plan" if self.kind else "plan"
        return f"A fresh {plan} would change no resource"


class ProbeResult(Struct, frozen=True):
    name: str
    kind: str
    target: str
    passed: bool
    detail: str
    attempts: int = 0
    # Of what was asked and expected. Older results have none.
    fingerprint: str = ""


class Probing(Struct, frozen=True):
    """`problem` says why the probes could not be run."""

    problem: str = ""
    skipped_after_destroy: bool = False
    results: list[ProbeResult] = []

    @property
    def failed(self) -> list[ProbeResult]:
        return [result for result in self.results if not result.passed]

    @property
    def headline(self) -> str:
        if self.problem:
            return "The probes could not be run"
        if self.skipped_after_destroy:
            return "Probes are skipped after a destroy"
        if self.failed:
            return f"Probes that failed: {len(self.failed)} of {len(self.results)}"
        return "Every probe passed" if self.results else "The stack has no probes"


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
        return f"{self.convergence.headline}. {self.probing.headline}."

    def is_made_good(self, *, has_clean_plan: bool, probed_again: Probing | None) -> bool:
        """Whether each part that failed has passed since. The verdict stays as it was."""
        again = probed_again or Probing()
        passes_now = bool(again.results) and not (again.failed or again.problem)
        return (
            self.verdict == "failed"
            and (has_clean_plan or not self.convergence.count)
            and (passes_now or not self.probing.failed)
        )
