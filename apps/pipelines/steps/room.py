"""Room on the worker's disk for a state that the backend may not take."""

import errno
import math
import shutil

from apps.pipelines.errors import JobFailed
from apps.pipelines.folder import JobFolder
from iacportal.sandbox import reserve_output
from iacportal.tf.formats import jsontext
from iacportal.tf.formats.plan import Plan

_MB = 2**20
# For what providers compute, which no plan shows.
_GROWTH = 2
_PER_RESOURCE_BYTES = 1024


def room_needed(plan: Plan) -> int:
    """A generous estimate of the state that the apply will leave."""
    size = sum(len(each.values) + _PER_RESOURCE_BYTES for each in plan.prior_resources())
    for each in plan.resource_changes or ():
        if each.change.actions != ("no-op",):
            size += len(jsontext.encode(each.change.after)) + _PER_RESOURCE_BYTES
    size += sum(len(jsontext.encode(each.after)) for each in (plan.output_changes or {}).values())
    return _MB + _GROWTH * size


def room_reserve(folder: JobFolder, size: int) -> None:
    free = shutil.disk_usage(folder.path).free
    try:
        reserve_output(folder.apply_record, size)
        # The engine could not even be started on a disk that the reserve has filled.
        if not folder.disk_is_full:
            return
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
    raise JobFailed(
        f"The worker's disk is full, or nearly: {free / _MB:.1f} MB are free, and this apply needs "
        f"{math.ceil(size / _MB) + 1} MB so that its state cannot be lost. Have space freed on the "
        "disk of IACPORTAL_WORK_DIR, then apply again. The approvals still hold."
    )
