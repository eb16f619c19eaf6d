from apps.plans.models import Finding, SealedPlan
from apps.runs.models import Run


def sealed_plan_of(run: Run) -> SealedPlan | None:
    try:
        return run.sealed_plan
    except SealedPlan.DoesNotExist:
        return None


def rules_at(run: Run, level: Finding.Level) -> list[str]:
    findings = run.findings.filter(level=level).order_by("rule")
    return list(findings.values_list("rule", flat=True).distinct())
