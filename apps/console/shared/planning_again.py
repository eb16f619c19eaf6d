"""Asking for a run's plan again, with the same options."""

from django.template.defaultfilters import pluralize
from django.urls import reverse

from apps.runs.models import Run


def again_label(run: Run) -> str:
    """Names each option that the button repeats."""
    parts = ["Plan again" if run.traits.applies_plan else "Preview again"]
    targets = f"{len(run.targets)} target{pluralize(run.targets)}" if run.targets else ""
    if run.mode == Run.Mode.DESTROY:
        parts.append(f"to destroy {targets or 'everything'}")
    elif run.mode == Run.Mode.REFRESH_ONLY:
        parts.append(f"to refresh only {targets}".strip())
    elif targets:
        parts.append(f"for {targets}")
    if run.replace:
        parts.append(f"to replace {len(run.replace)} resource{pluralize(run.replace)}")
    if run.is_emergency:
        parts.append("as an emergency")
    return ", ".join(parts)


def plan_form_address(run: Run) -> str:
    return reverse("stack-plan", args=[run.stack.slug], query={"like": run.pk})


def options_of(run: Run) -> dict[str, object]:
    """As the form to plan names them."""
    same = {name: getattr(run, name) for name in ("mode", "ref", "reason", "replace", "targets")}
    return same | {"emergency": run.is_emergency, "generate_config": run.generates_config}
