"""Hiding a secret in a diff of code that was stored before it was known to be one."""

from msgspec.structs import replace

from iacportal.tf.code_diff.model import CodeDiff, FileDiff, Line
from iacportal.tf.code_diff.texts import masked, masks_in
from iacportal.tf.masking.scrubber import Scrubber


def remasked_code(diff: CodeDiff, scrubber: Scrubber) -> CodeDiff:
    return replace(
        diff,
        notes=list(map(scrubber.text, diff.notes)),
        files=[_file(each, scrubber) for each in diff.files],
        unchanged=[_file(each, scrubber) for each in diff.unchanged],
        places={
            block: [replace(place, path=scrubber.text(place.path)) for place in places]
            for block, places in diff.places.items()
        },
    )


def _file(file: FileDiff, scrubber: Scrubber) -> FileDiff:
    lines = file.lines
    for other in "+-":
        lines = _side(lines, other, scrubber)
    return replace(
        file,
        path=scrubber.text(file.path),
        old_path=scrubber.text(file.old_path),
        notes=list(map(scrubber.text, file.notes)),
        commands=list(map(scrubber.text, file.commands)),
        lines=lines,
    )


def _side(lines: list[Line], other: str, scrubber: Scrubber) -> list[Line]:
    """As one text, since a secret may take several lines."""
    masks = masks_in([line.text for line in lines if line.op != other], [scrubber])
    indexes = [index for index, line in enumerate(lines) if line.op != other]
    new = {indexes[n]: masked(lines[indexes[n]].text, spans) for n, spans in masks.items()}
    return [replace(line, text=new.get(index, line.text)) for index, line in enumerate(lines)]
