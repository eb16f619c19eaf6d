from collections import defaultdict
from collections.abc import Collection
from typing import Any

from django.db.models import QuerySet

from apps.core.queries import built_once
from apps.stacks.models import Stack


def tag_names(stack_ids: Collection[int]) -> defaultdict[int, list[str]]:
    """By stack. Prefetching would build a queryset for each one."""
    names = defaultdict[int, list[str]](list)
    for stack_id, name in sorted(_tagged(tuple(stack_ids))):
        names[stack_id].append(name)
    return names


@built_once
def _tagged(stack_ids: tuple[int, ...]) -> QuerySet[Any, Any]:
    return Stack.tags.through.objects.filter(stack__in=stack_ids).values_list("stack", "tag__name")
