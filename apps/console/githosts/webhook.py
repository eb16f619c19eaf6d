from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from apps.core.errors import PortalError
from apps.githosts.webhooks import MAX_BODY_BYTES, delivery_accept


@login_not_required
@csrf_exempt
@require_POST
def deliver(request: HttpRequest, connection_id: int) -> JsonResponse:
    # Not `request.body`, whose limit is less than a host may send.
    body = request.read(MAX_BODY_BYTES + 1)
    if len(body) > MAX_BODY_BYTES:
        detail = f"The body is larger than {MAX_BODY_BYTES >> 20} MB."
        return JsonResponse({"code": "too_large", "detail": detail}, status=413)
    try:
        outcome = delivery_accept(connection_id, request.headers, body)
    except PortalError as error:
        return JsonResponse({"code": error.code, "detail": error.detail}, status=error.status)
    return JsonResponse({"detail": outcome}, status=202)
