from collections.abc import Callable

from apps.pipelines.context import JobContext


def check(context: JobContext) -> Callable[[], None]:
    raise NotImplementedError
