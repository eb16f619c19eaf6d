"""Keeping the configuration that a preview generated for its `import` blocks."""

from collections.abc import Iterator
from contextlib import contextmanager

from apps.pipelines.errors import JobFailed
from apps.pipelines.steps.engine import StackEngine
from apps.pipelines.steps.plan_command import GENERATED_FILE
from apps.plans.services import generated_config_store
from iacportal.tf.masking.generated import scrubbed_config


def keep_generated(engine: StackEngine) -> None:
    """Call it once the scrubber knows the plan's secrets."""
    context = engine.context
    if context.run.generates_config and (content := engine.root.read(GENERATED_FILE)):
        text = scrubbed_config(content.decode(errors="replace"), context.scrubber)
        generated_config_store(run=context.run, text=text)


@contextmanager
def keeping_generated_on_failure(engine: StackEngine) -> Iterator[None]:
    """The engine often rejects what it has just written, which is still the place to start."""
    try:
        yield
    except JobFailed:
        if not engine.context.out_of_time:
            keep_generated(engine)
        raise
