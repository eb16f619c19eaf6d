from dataclasses import dataclass

from django.db.models import QuerySet

from apps.doctor.models import StoredReport
from apps.runs.models import Run
from apps.stacks.models import Stack
from iacportal.tf.doctor import MAX_EVIDENCE
from iacportal.tf.doctor.report import REPORT_FORMAT, STATUSES, Check, Report, Status, read_report


@dataclass(frozen=True)
class Examination:
    run: Run
    report: Report
    # Any piece beyond these only counts the rest.
    most_evidence = MAX_EVIDENCE

    @property
    def counts(self) -> dict[Status, int]:
        return {status: self.report.count(status) for status in STATUSES}

    @property
    def failures(self) -> list[Check]:
        return [check for check in self.report.checks if check.status == "fail"]

    @property
    def problems(self) -> list[Check]:
        return self.failures + [check for check in self.report.checks if check.status == "warn"]


def examination_of(run: Run) -> Examination | None:
    return _newest(StoredReport.objects.filter(run=run))


def latest_examination(stack: Stack) -> Examination | None:
    return _newest(StoredReport.objects.filter(stack=stack))


def _newest(reports: QuerySet[StoredReport]) -> Examination | None:
    stored = reports.filter(format=REPORT_FORMAT).select_related("run__stack__environment").first()
    return Examination(stored.run, read_report(stored.content)) if stored else None
