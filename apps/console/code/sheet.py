"""A stored diff of code, laid out for a page."""

from dataclasses import dataclass

from django.utils.functional import cached_property
from django.utils.safestring import SafeString

from apps.console.code.lines import lines_html, visible
from apps.console.code.wording import diff_notes, file_notes
from iacportal.tf.code_diff.model import CodeDiff, FileDiff, Place
from iacportal.tf.formats.plan import without_keys

# Beside a plan: the files that are listed, and the lines that are open without being asked for.
_LISTED = 12
_OPEN_LINES = 60
_OPEN_LINES_WITH_COMMANDS = 150
_OPEN_LINES_ON_ITS_PAGE = 3000


@dataclass
class Shown:
    file: FileDiff
    # Among the diff's files.
    position: int | None
    places: list[Place]
    is_open: bool = False

    @property
    def path(self) -> str:
        return visible(self.file.path)

    @property
    def old_path(self) -> str:
        return visible(self.file.old_path)

    @property
    def commands(self) -> list[str]:
        return list(map(visible, self.file.commands))

    @property
    def notes(self) -> list[str]:
        return file_notes(self.file)

    @property
    def lines(self) -> SafeString:
        return lines_html(self.file, self.places)


class Sheet:
    def __init__(self, diff: CodeDiff) -> None:
        self.diff, self.notes = diff, diff_notes(diff)
        self.files = [Shown(file, position, []) for position, file in enumerate(diff.files)]

    @cached_property
    def with_commands(self) -> list[Shown]:
        return [each for each in self.files if each.file.commands]

    @cached_property
    def left_out(self) -> list[Shown]:
        return [each for each in self.files if each.file.left_out]

    def beside_plan(self, *, is_all_to_review: bool) -> list[Shown]:
        """The plan comes first, so only a short diff is open, and the changed commands."""
        if is_all_to_review:
            return self.whole()
        listed = self.files[:_LISTED]
        is_short = sum(len(each.file.lines) for each in listed) <= _OPEN_LINES
        _open(listed if is_short else self.with_commands, _OPEN_LINES_WITH_COMMANDS)
        return listed

    def whole(self) -> list[Shown]:
        _open(self.files, _OPEN_LINES_ON_ITS_PAGE)
        return self.files

    def at(self, address: str) -> list[Shown]:
        """The files that declare a resource, its own first."""
        places = self.diff.places.get(without_keys(address), [])
        files = {file.path: file for file in (*self.diff.files, *self.diff.unchanged)}
        return [
            Shown(files[path], None, [each for each in places if each.path == path], is_open=True)
            for path in dict.fromkeys(each.path for each in places)
            if path in files
        ]


def _open(files: list[Shown], room: int) -> None:
    for each in files:
        if len(each.file.lines) <= room:
            each.is_open, room = True, room - len(each.file.lines)
