from apps.rollouts.models import Batch
from tests.console.roles import OPERATORS, SIGNED_IN, VIEWERS, rows

HIDDEN_WITH_STACK = {"batch_id"}
# Each stack is then judged by itself.
OPERATORS_ANYWHERE = OPERATORS | {"admin elsewhere"}

PAGES = {
    **rows("batches", GET=SIGNED_IN),
    **rows("batch-new", GET=OPERATORS_ANYWHERE, POST=OPERATORS_ANYWHERE),
    **rows("batch-page", GET=VIEWERS, POST=VIEWERS),
    **rows("batch-progress", GET=VIEWERS),
    **rows("batch-apply batch-stop batch-plan-again batch-commit-apply", POST=OPERATORS),
}

CALLS = {
    "POST /batches": OPERATORS_ANYWHERE,
    "GET /batches/numbered": SIGNED_IN,
    "GET /batches/{batch_id}": VIEWERS,
    "GET /batches/{batch_id}/review": VIEWERS,
    "POST /batches/{batch_id}/approvals": VIEWERS,
    "POST /batches/{batch_id}/apply": OPERATORS,
    "POST /batches/{batch_id}/stop": OPERATORS,
    "POST /batches/{batch_id}/plan": OPERATORS,
    "POST /runs/{run_id}/batch/apply": OPERATORS,
}


def arguments(cast, stack, run):
    batch = Batch.objects.create(reason="Upgrade the provider", creator_name="requester")
    batch.members.create(stack=stack, run=run)
    return {"batch_id": batch.pk}
