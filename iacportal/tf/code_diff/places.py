"""From an address in a plan to the lines that declare it."""

import posixpath
from collections import defaultdict
from collections.abc import Mapping

from iacportal.tf.code_diff.comparing import Comparison, Side
from iacportal.tf.code_diff.model import Place
from iacportal.tf.code_diff.texts import Text


class Places:
    def __init__(self, comparison: Comparison) -> None:
        files = comparison.files
        old = {file.diff.old_path or file.diff.path: (file.diff.path, file.old) for file in files}
        new = {file.diff.path: (file.diff.path, file.new) for file in files}
        self._old = _Modules(comparison.old, old, is_old=True)
        self._new = _Modules(comparison.new, new, is_old=False)

    def of(self, block: str) -> list[Place]:
        """A block that is gone is found on the old side. One from elsewhere has only its call."""
        return max(self._new.find(block), self._old.find(block), key=lambda found: found[0])[1]


class _Modules:
    def __init__(self, side: Side, texts: Mapping[str, tuple[str, Text]], *, is_old: bool) -> None:
        self._side = side
        # By folder and name.
        self._blocks: dict[tuple[str, str], list[Place]] = defaultdict(list)
        self._sources: dict[tuple[str, str], str] = {}
        for path in side.snapshot.entries:
            end = side.snapshot.resolve(path) if path in side.snapshot.links else path
            if end in texts:
                (shown_as, text), folder = texts[end], posixpath.dirname(path) or "."
                for each in text.outline.blocks:
                    place = Place(shown_as, each.first, each.last, is_old)
                    self._blocks[folder, each.name].append(place)
                self._sources |= {(folder, n): s for n, s in text.outline.sources.items()}

    def find(self, block: str) -> tuple[int, list[Place]]:
        """How many steps of the address were found, and their places, the innermost first."""
        snapshot, words = self._side.snapshot, block.split(".")
        folders, steps = [snapshot.resolve(each) for each in self._side.folders], 0
        found: list[Place] = []
        while words and folders:
            size = 2 if words[0] == "module" else len(words)
            name, words = ".".join(words[:size]), words[size:]
            if not (places := [p for f in folders for p in self._blocks.get((f, name), ())]):
                break
            found, steps = [*places, *found], steps + 1
            # A unit's own files are laid over its source, and call modules from there.
            sources = [self._sources.get((folder, name), "") for folder in folders]
            local = [source for source in sources if source.startswith(("./", "../"))]
            folders = [snapshot.resolve(f"{folders[-1]}/{source}") for source in local[:1]]
        return steps, found
