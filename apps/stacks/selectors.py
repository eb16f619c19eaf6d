from collections import defaultdict
from collections.abc import Collection

from apps.stacks.models import Stack


def tag_names(stack_ids: Collection[int]) -> defaultdict[int, list[str]]:
    """By stack. Prefetching would build a queryset for each one."""
    names = defaultdict[int, list[str]](list)
    tagged = Stack.tags.through.objects.filter(stack__in=stack_ids)
    for stack_id, name in sorted(tagged.values_list("stack", "tag__name")):
        names[stack_id].append(name)
    return names
