"""The delivery log."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from apps.console.notifications.forms import LogFilters
from apps.console.shared.guards import portal_admins_only
from apps.console.shared.paging import paged
from apps.console.shared.requests import ConsoleRequest
from apps.notifications.deliveries import deliveries_matching, delivery_get, delivery_send_again
from apps.notifications.models import Delivery


@require_safe
@portal_admins_only
def index(request: ConsoleRequest) -> HttpResponse:
    filters = LogFilters(request.GET)
    is_usable = filters.is_valid()
    rows = deliveries_matching(**filters.cleaned_data) if is_usable else Delivery.objects.none()
    context = {"filters": filters, "pager": paged(rows, request.GET)}
    return render(request, "notifications/log.html", context)


@require_POST
@portal_admins_only
def send_again(request: ConsoleRequest, notification_id: int) -> HttpResponse:
    again = delivery_send_again(actor=request.access.actor, delivery=delivery_get(notification_id))
    messages.success(request, f"It is on its way to {again.channel or again.user}.")
    return redirect(reverse("admin-deliveries", query=request.GET))
