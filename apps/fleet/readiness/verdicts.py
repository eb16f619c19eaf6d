"""The ways in which an item can come out."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from django.db.models import TextChoices
from django.utils import timezone

from iacportal.phrases import first_few


class Verdict(TextChoices):
    PASS = "pass", "Pass"
    FAIL = "fail", "Fail"
    UNKNOWN = "unknown", "Unknown"
    NOT_APPLICABLE = "not_applicable", "Does not apply"


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    evidence: str
    fix: str = ""


def passed(evidence: str) -> Judgement:
    return Judgement(Verdict.PASS, evidence)


def failed(evidence: str, fix: str) -> Judgement:
    return Judgement(Verdict.FAIL, evidence, fix)


def unknown(evidence: str, fix: str) -> Judgement:
    return Judgement(Verdict.UNKNOWN, evidence, fix)


def not_applicable(evidence: str) -> Judgement:
    return Judgement(Verdict.NOT_APPLICABLE, evidence)


def day(moment: datetime) -> str:
    local = timezone.localtime(moment)
    return f"{local.day} {local:%b %Y}"


def some_of(names: Iterable[str], joint: str = ", ") -> str:
    distinct = list(dict.fromkeys(names))
    return first_few(distinct, joint=joint)
