from collections.abc import Callable

from apps.githosts.reports.sending import previews_follow, reports_send

LOOPS: tuple[Callable[[], None], ...] = (previews_follow, reports_send)
