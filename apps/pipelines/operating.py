from collections.abc import Callable

from apps.pipelines.context import JobContext


def rehearse(context: JobContext) -> Callable[[], None]:
    raise NotImplementedError


def perform(context: JobContext) -> Callable[[], None]:
    raise NotImplementedError
