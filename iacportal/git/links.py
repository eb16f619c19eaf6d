"""Following symbolic links from a table of them, without touching a disk."""

from collections.abc import Mapping
from dataclasses import dataclass

MAX_HOPS = 40  # the kernel's limit


@dataclass(frozen=True)
class Route:
    end: str | None  # None if the path leaves the root on its way, or never ends
    links: list[str]


def follow(path: str, targets: Mapping[str, str]) -> Route:
    """Where `path` leads, given the target of every link by its path from the root."""
    reached: list[str] = []
    links: list[str] = []
    ahead = path.split("/")
    while ahead:
        step = ahead.pop(0)
        here = "/".join([*reached, step])
        if step == "..":
            if not reached:
                return Route(None, links)
            reached.pop()
        elif here in targets:
            links.append(here)
            if targets[here].startswith("/") or len(links) > MAX_HOPS:
                return Route(None, links)
            ahead[:0] = targets[here].split("/")
        elif step not in ("", "."):
            reached.append(step)
    return Route("/".join(reached) or ".", links)
