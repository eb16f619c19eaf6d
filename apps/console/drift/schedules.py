"""When stacks are checked: an environment's default, and a stack's own schedule."""

from dataclasses import dataclass
from datetime import datetime
from functools import partial

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect
from django.utils import timezone
from django.views.decorators.http import require_http_methods

from apps.accounts.models import Role
from apps.console.shared.editing import EditForm, editing
from apps.console.shared.forms import form_page, line, posted, settings_page
from apps.console.shared.guards import stack_to_show
from apps.console.shared.requests import ConsoleRequest
from apps.core.actor import Actor
from apps.core.errors import NotFound
from apps.core.schedule import Schedule, time_zones
from apps.drift.schedule import next_start
from apps.drift.selectors import own_schedule, schedule_for
from apps.drift.services import schedule_clear, schedule_set, schedule_switch_off
from apps.stacks.models import Environment, Stack
from apps.stacks.permissions import Access

_TIMES_SHOWN = 3


@dataclass(frozen=True)
class Timetable:
    """The schedule in force, if any, and what follows from it."""

    schedule: Schedule | None
    is_inherited: bool
    # Why nothing will start, whatever the schedule says.
    pause: str
    next_times: list[datetime]


def timetable_of(scope: Environment | Stack) -> Timetable:
    stack = scope if isinstance(scope, Stack) else None
    row = schedule_for(stack) if stack else own_schedule(scope)
    schedule, pause = row.schedule if row else None, _pause(stack)
    times = [timezone.now()]
    if schedule and not pause:
        following = partial(next_start, schedule, stack.pk) if stack else schedule.next_after
        for _ in range(_TIMES_SHOWN):
            times.append(following(times[-1]))
    return Timetable(schedule, bool(stack and not (row and row.stack_id)), pause, times[1:])


def _pause(stack: Stack | None) -> str:
    if not settings.AUTOMATIC_CHECKS:
        return "No check starts by itself, because IACPORTAL_AUTOMATIC_CHECKS is off."
    return "An archived stack is not checked." if stack and stack.archived_at else ""


def environment_named(access: Access, slug: str, role: Role) -> Environment:
    if (environment := Environment.objects.filter(slug=slug).first()) is None:
        raise NotFound(f"There is no environment named {slug}.")
    access.require(role, environment)
    return environment


class ScheduleForm(EditForm):
    when = forms.ChoiceField()
    cron = forms.CharField(
        label="Cron expression",
        required=False,
        max_length=200,
        widget=line("0 6 * * MON-FRI"),
        help_text="Minute, hour, day of month, month and day of week.",
    )
    time_zone = forms.ChoiceField(
        required=False, choices=lambda: [(name, name) for name in time_zones()]
    )

    def __init__(self, data: QueryDict | None, *, scope: Environment | Stack) -> None:
        own = own_schedule(scope)
        initial = {"when": "off" if own else "default", "time_zone": settings.TIME_ZONE}
        if own and own.cron:
            initial = {"when": "own", "cron": own.cron, "time_zone": own.time_zone}
        super().__init__(data, initial=initial)
        self._scope = scope
        choices = {"default": "Only on demand", "own": "On a schedule"}
        if isinstance(scope, Stack):
            choices = {
                "default": f"By the default of {scope.environment}",
                "off": "Only on demand",
                "own": "On a schedule of its own",
            }
        self.fields["when"] = forms.ChoiceField(
            label="Check for drift", choices=choices, widget=forms.RadioSelect
        )

    def save(self, actor: Actor) -> None:
        when = self.cleaned_data.pop("when")
        if when == "own":
            schedule_set(actor=actor, scope=self._scope, **self.cleaned_data)
        elif when == "off" and isinstance(self._scope, Stack):
            schedule_switch_off(actor=actor, stack=self._scope)
        else:
            schedule_clear(actor=actor, scope=self._scope)


@require_http_methods(["GET", "HEAD", "POST"])
@editing(Stack, "slug", column="slug")
def of_stack(request: ConsoleRequest, slug: str) -> HttpResponse:
    stack = stack_to_show(request, slug)
    form = ScheduleForm(posted(request), scope=stack)
    return _saved(request, form) or settings_page(
        request,
        "drift/stack_schedule.html",
        form,
        stack,
        timetable=timetable_of(stack),
        can_change_default=request.access.can(Role.ADMIN, stack.environment),
    )


@require_http_methods(["GET", "HEAD", "POST"])
@editing(Environment, "environment_slug", column="slug")
def of_environment(request: ConsoleRequest, environment_slug: str) -> HttpResponse:
    environment = environment_named(request.access, environment_slug, Role.ADMIN)
    form = ScheduleForm(posted(request), scope=environment)
    return _saved(request, form) or form_page(
        request,
        "drift/environment_schedule.html",
        form,
        environment=environment,
        timetable=timetable_of(environment),
    )


def _saved(request: ConsoleRequest, form: ScheduleForm) -> HttpResponse | None:
    if form.is_valid():
        with form.showing_refusals():
            form.save(request.access.actor)
            messages.success(request, "The schedule is saved.")
            return redirect(request.path)
    return None
