"""Following a stack's present secrets through the code of its sealed plans."""

import logging
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from django.db import transaction
from django.db.models import Max

from apps.inventory.services import inventory_remask
from apps.plans.bundles import BundleError, bundle_unpack
from apps.plans.models import SealedPlan
from apps.remasking.rewriting import reports_rewrite, run_rewrite
from apps.runs.models import Job
from apps.stacks.effective import effective_variables
from apps.stacks.masking import (
    applied_secrets,
    memory_changing,
    scrubber_of,
    secret_origins,
)
from apps.stacks.models import MaskingRecord, Stack
from apps.states.versions import versions_of
from iacportal.sandbox import Workdir, WorkdirError, remove_tree
from iacportal.tf.errors import TfError
from iacportal.tf.formats.state import parse_state
from iacportal.tf.masking.flow.code import Code
from iacportal.tf.masking.flow.memory import Memory
from iacportal.tf.masking.flow.origins import Origin
from iacportal.tf.masking.flow.tracer import Tracer
from iacportal.tf.masking.scrubber import Scrubber

logger = logging.getLogger(__name__)

Places = dict[str, Origin]


def history_remask(stack: Stack, deadline: float) -> None:
    """Goes from the newest to the oldest. Past the deadline, the stack stays flagged."""
    was_busy = stack.jobs.filter(state=Job.State.RUNNING).exists()
    secrets = effective_variables(stack).secrets
    found, by_commit, is_complete = _traced(stack, deadline)
    with memory_changing(stack) as memory:
        if memory.is_outdated and is_complete:
            memory.forget_secrets(keep_outputs=bool(secrets) and not by_commit)
            # A running job may yet record what it computed from the former secret.
            memory.is_outdated = was_busy
        memory.absorb(found)
    scrubber = scrubber_of(stack, memory)
    inventory_remask(stack=stack, scrubber=scrubber, hidden_outputs=memory.outputs)
    if secrets or memory.values:
        blocks = {block for places in by_commit.values() for block in places}
        scrubber.know_addresses(blocks)
        reports_rewrite(stack, memory.places, scrubber)
        for run in stack.runs.order_by("-pk").iterator():
            # Without its own code, a run is judged by all the code that is known.
            run_rewrite(run, by_commit.get(run.commit, memory.places), scrubber)
            if time.monotonic() > deadline:
                return
    with transaction.atomic():
        record = MaskingRecord.objects.select_for_update().filter(stack=stack)
        if (
            record
            and is_complete
            and not was_busy
            and secrets == effective_variables(stack).secrets
        ):
            record.update(is_behind=False)


def _traced(stack: Stack, deadline: float) -> tuple[Memory, dict[str, Places], bool]:
    """What the code of each commit makes of the secrets, and whether there was time for all."""
    variables, found = effective_variables(stack), Memory()
    by_commit: dict[str, Places] = {}
    if not variables.secrets:
        return found, by_commit, True
    secrets = [*variables.secrets, *applied_secrets(stack)]
    origins = secret_origins(variables.in_force)
    plans = SealedPlan.objects.filter(run__stack=stack).exclude(bundle_name="")
    newest = plans.values("run__commit").annotate(last=Max("pk")).values("last")
    # Half of the time is left for what is done with the results.
    halfway = (time.monotonic() + deadline) / 2
    versions = versions_of(stack).filter(pruned_at=None)
    current = versions.filter(run__sealed_plan__isnull=False).values_list("run__commit").first()
    for plan in plans.filter(pk__in=newest).select_related("run").order_by("-pk").iterator():
        commit = plan.run.commit
        is_current = (commit,) == current
        if time.monotonic() > halfway and not is_current:
            continue
        if (tracer := _tracer(plan, origins, secrets)) is None:
            by_commit[commit] = found.places
            continue
        written = versions.filter(run__commit=commit).first()
        if version := versions.first() if is_current else written:
            with suppress(TfError):
                tracer.learn_state(parse_state(version.read()))
        tracer.record_in(one := Memory())
        found.absorb(one, with_outputs=is_current)
        by_commit[commit] = tracer.program.places
    return found, by_commit, len(by_commit) >= plans.filter(pk__in=newest).count()


def _tracer(plan: SealedPlan, origins: Places, secrets: list[str]) -> Tracer | None:
    folder = Path(tempfile.mkdtemp(prefix="iacportal-code-"))
    try:
        (workdir := folder / "workdir").mkdir()
        bundle_unpack(plan=plan, workdir=workdir, scratch=folder)
        code = Code(Workdir(workdir), plan.manifest.path, plan.manifest.engine)
        return Tracer(code, origins, secrets, Memory(), Scrubber())
    except (BundleError, TfError, WorkdirError) as error:
        logger.warning("The code of run %s cannot be read. %s", plan.run_id, error)
        return None
    finally:
        remove_tree(folder)
