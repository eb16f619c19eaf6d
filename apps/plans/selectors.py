from apps.plans.models import Comparison, Finding, GeneratedConfig, SealedPlan
from apps.runs.models import Run


def sealed_plan_of(run: Run) -> SealedPlan | None:
    return getattr(run, "sealed_plan", None)


def comparison_of(run: Run) -> Comparison | None:
    return getattr(run, "comparison", None)


def generated_config_of(run: Run) -> GeneratedConfig | None:
    return GeneratedConfig.objects.filter(run=run).first()


def rules_at(run: Run, level: Finding.Level) -> list[str]:
    findings = run.findings.filter(level=level).order_by("rule")
    return list(findings.values_list("rule", flat=True).distinct())
