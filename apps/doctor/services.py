import msgspec

from apps.doctor.models import Health, StoredReport
from apps.runs.models import Run
from iacportal.tf.doctor import Report
from iacportal.tf.doctor.facts import BackendFact

REPORTS_KEPT = 30


def report_store(run: Run, *, report: Report, backend: BackendFact | None) -> None:
    """The caller holds the stack's lock, and has scrubbed the report."""
    content = msgspec.to_builtins(report)
    StoredReport.objects.create(run=run, stack=run.stack, format=report.version, content=content)
    Health.objects.update_or_create(
        stack=run.stack,
        defaults={
            "run": run,
            "format": report.version,
            "status": report.status,
            "checks": {check.id: check.status for check in report.checks},
            "inventory": content["inventory"],
            "engine": run.engine,
            "engine_version": run.engine_version,
            "backend_in_portal": backend.managed if backend else None,
            "backend_locks": backend.locks if backend else None,
            "backend_encrypts": backend.encrypted if backend else None,
        },
    )
    older = StoredReport.objects.filter(stack=run.stack).values_list("pk", flat=True)[REPORTS_KEPT:]
    StoredReport.objects.filter(pk__in=list(older)).delete()
