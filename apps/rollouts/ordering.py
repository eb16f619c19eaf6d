"""Which stacks go before which."""

from collections.abc import Collection

from apps.stacks.models import Stack
from apps.stacks.services.dependencies import reachable


class Order:
    """By upstreams and `promoted_from`, among all stacks. The two together can form a circle."""

    def __init__(self) -> None:
        stacks = Stack.objects.order_by()
        self._reads = [
            *stacks.filter(upstreams__isnull=False).values_list("slug", "upstreams__slug")
        ]
        promoted = stacks.exclude(promoted_from=None).values_list("slug", "promoted_from__slug")
        self._steps = [*self._reads, *promoted]
        self._followers = {slug for slug, _ in self._steps}

    def before(self, slug: str) -> set[str]:
        """Directly, or through any other stacks."""
        return reachable(slug, self._steps) - {slug} if slug in self._followers else set()

    def read_by(self, slugs: Collection[str]) -> set[str]:
        return {upstream for reader, upstream in self._reads if reader in slugs}
