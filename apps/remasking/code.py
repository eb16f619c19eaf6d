"""The code beside a run's plan, scrubbed once more."""

import msgspec

from apps.runs.models import Run
from iacportal.tf.code_diff.remasking import remasked_code
from iacportal.tf.masking.scrubber import Scrubber


def code_rewrite(run: Run, scrubber: Scrubber) -> None:
    for row in run.stored_code.all():
        if (diff := remasked_code(row.diff, scrubber)) != row.diff:
            # Only if nobody has hidden something else in it meanwhile.
            unchanged = run.stored_code.filter(pk=row.pk, diff_json=row.diff_json)
            unchanged.update(diff_json=msgspec.json.encode(diff).decode())
