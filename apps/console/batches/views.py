from functools import partial

from django.http import HttpResponse
from django.views.decorators.http import require_http_methods

from apps.accounts.models import Role
from apps.approvals.batches import plans_of_commit
from apps.console.batches.applying import ApplyForm
from apps.console.batches.sheet import Sheet
from apps.console.batches.signing import signing_page
from apps.console.runs.rows import run_rows
from apps.console.shared.requests import ConsoleRequest
from apps.rollouts.models import Batch
from apps.rollouts.selectors import BATCHABLE, UNBATCHED
from apps.runs.models import Run
from apps.runs.selectors import run_get
from apps.stacks.permissions import Access


@require_http_methods(["GET", "HEAD", "POST"])
def page(request: ConsoleRequest, run_id: int) -> HttpResponse:
    run = run_get(request.access, run_id)
    plans = plans_of_commit(request.access, run)
    return signing_page(request, plans, "batches/page.html", partial(_context, request.access, run))


def _context(access: Access, run: Run, sheet: Sheet) -> dict[str, object]:
    waiting = Run.objects.filter(pk__in=[each.pk for each in sheet.review.runs])
    return {
        "anchor": run,
        "others": run_rows(sheet.review.not_waiting, None),
        "holding": Batch.objects.filter(members__run__in=[run, *sheet.review.runs]).distinct(),
        "to_apply": waiting.filter(
            BATCHABLE, UNBATCHED, access.holds(Role.OPERATOR, on="stack")
        ).first(),
        "has_loners": waiting.exclude(BATCHABLE).exists(),
        "apply_form": ApplyForm(),
    }
