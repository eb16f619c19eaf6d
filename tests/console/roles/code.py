from apps.plans.code import code_store
from iacportal.tf.code_diff.model import CodeDiff
from tests.console.roles import VIEWERS, rows

PAGES = rows("run-code run-code-card", GET=VIEWERS)

CALLS = {"GET /runs/{run_id}/code": VIEWERS}


def arguments(cast, stack, run):
    code_store(run=run, since_apply=CodeDiff(), since_earlier=[])
    return {}
