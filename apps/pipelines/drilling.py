from collections.abc import Callable

from apps.pipelines.context import JobContext


def drill(context: JobContext) -> Callable[[], None]:
    raise NotImplementedError
