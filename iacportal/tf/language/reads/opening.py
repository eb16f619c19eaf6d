"""What the code may read inside the folders that are watched anyway. Any doubt counts as a read.

A document there is left unwatched only if nothing here has come across it.
"""

import re

from iacportal.git.tree import MAX_PATH_BYTES
from iacportal.tf.language.reads.paths import NamedPaths, known_part, words
from iacportal.tf.language.reads.shell import is_shell_script, shell_reads
from iacportal.tf.language.reads.values import UNKNOWN

_SCHEME = re.compile(r"fileb?://")


def open_text(paths: NamedPaths, text: str, *, is_path: bool = False) -> None:
    """A provider or a module from elsewhere may take any text for a path."""
    text = _SCHEME.sub("", text, count=1)
    if is_path and text.startswith(UNKNOWN):
        paths.open(text)
    # In prose, a word needs more than a folder's name to be taken for one.
    inside = (word for word in words(text) if word.strip("./") and {*word} & {*"./"})
    for each in (text, *inside):
        if 0 < len(each) <= MAX_PATH_BYTES and (is_path or known_part(each)):
            for path in paths.meanings(each, paths.root, guess=False):
                # Only what exists, so that no other text ends up in a manifest.
                if paths.exists(path):
                    paths.open(path)


def open_command(paths: NamedPaths, text: str, folders: list[str]) -> None:
    """`folders` are those that it may be run in."""
    pending = [text]
    seen: set[str] = set()
    while pending:
        if (reads := shell_reads(pending.pop())) is None:
            paths.open(".")
            return
        for word in (*reads.files, *reads.scripts):
            places = [p for start in folders for p in paths.meanings(word, start, guess=False)]
            for path in filter(paths.exists, places):
                paths.open(path)
            if word in reads.scripts:
                scripts = [text for path in places for text in paths.contents(path).values()]
                if not (scripts and all(map(is_shell_script, scripts))):
                    paths.open(".")
                pending += set(scripts) - seen
                seen.update(scripts)
