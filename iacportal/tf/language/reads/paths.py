"""A repository's files, and the paths into it that a text names."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Literal

from iacportal.git import GitError, Remote, clean_path
from iacportal.git.documentation import Opened
from iacportal.git.links import follow
from iacportal.sandbox import WORKSPACE
from iacportal.tf.language.configfile import ConfigFile, read_config_file
from iacportal.tf.language.hcl import MAX_BYTES
from iacportal.tf.language.reads.values import TOP, UNKNOWN, may_leave

# What is done with a text. A "path" or a "command" names files also where nothing else shows it.
Use = Literal["text", "path", "command"]

_COMMENT_LINE = re.compile(r"^[ \t]*#.*", re.MULTILINE)
_SHELL_VARIABLE = re.compile(r"\$+(?:\{[^{}]{0,200}\}|\w+)|[)`](?=\"?/)")
_JOINING_QUOTE = re.compile(f"(?<={UNKNOWN})[\"'](?=/)")
_WORD = re.compile(r"[^\s\"'`=,;:()<>|&!]+")
_PREFIX = re.compile(r"^(?://|@|[\[{]+|-\w)(?=\.{0,2}/)")
_COMPUTED = re.compile(rf"[{UNKNOWN}*?\[{{]")
# Down and straight back up, in one chain of commands. The way back names no folder of its own.
_ROUND_TRIP = re.compile(
    r"((?<![\"'])\bcd[ \t]+(?:\./)*\w[\w.-]*/?(?=[\s;&])"
    r"(?:(?!\b(?:cd|popd|pushd|else|elif|fi|done)\b)[^()]){0,2000})"
    r"\bcd[ \t]+\.\./?(?=$|[\s;&])"
)
_COMPUTED_CD = re.compile(r"\b(?:cd|pushd)[ \t]+(?:-\S+[ \t]+)?\"?[$`]")
_ENDING = re.compile(r"\.[A-Za-z]{1,8}$")
_UNKNOWN_START = re.compile(f"[^/]*{UNKNOWN}(?=/)")


class Files:
    """Each is read and parsed once, however many stacks and commits have it."""

    def __init__(self, remote: Remote) -> None:
        self.remote = remote
        self._contents: dict[str, bytes] = {}
        self._parsed: dict[tuple[str, bytes], ConfigFile] = {}

    def read(self, commit: str, paths: Iterable[str]) -> dict[str, bytes]:
        """Leaves out what is no file, or larger than a configuration file may be."""
        tree = self.remote.tree(commit)
        found = {path: tree.file_id(path) for path in paths}
        ids = {path: each for path, each in found.items() if each and tree.sizes[each] <= MAX_BYTES}
        if missing := {each: each for each in ids.values() if each not in self._contents}:
            self._contents |= self.remote.read(commit, missing)
        return {path: self._contents[each] for path, each in ids.items()}

    def parse(self, name: str, content: bytes) -> ConfigFile:
        if (name, content) not in self._parsed:
            self._parsed[name, content] = read_config_file(name, content)
        return self._parsed[name, content]


def words(text: str) -> list[str]:
    text = _COMMENT_LINE.sub("", text)
    text = _JOINING_QUOTE.sub("", _SHELL_VARIABLE.sub(UNKNOWN, text))
    return [_PREFIX.sub("", word).rstrip("]}") for word in _WORD.findall(text)]


class NamedPaths:
    """Gathers them for one root module at one commit."""

    def __init__(self, files: Files, commit: str, root: str, copied_to: str = "") -> None:
        self.files, self.commit, self.root = files, commit, root
        self._copied_to = copied_to
        self.tree = files.remote.tree(commit)
        self.found: set[str] = set()
        # What is read whole, unlike a module's folder, of which the engine loads only the code.
        self.opened: set[Opened] = set()
        self._scripts: set[str] = set()

    def add(self, path: str) -> None:
        """Of a path that is partly computed, the whole folder before that part counts."""
        self.add_module(path)
        self.open(path)

    def open(self, path: str) -> None:
        """Any document there may be read. This adds nothing to `found`."""
        ending = _ENDING.search(path) if _COMPUTED.search(path) else None
        # From a computed part, `..` may lead anywhere.
        is_lost = ".." in path.removeprefix(known_part(path))
        if end := "." if is_lost else self.tree.resolve(known_part(path)):
            self.opened.add(Opened(end, ending[0] if ending else ""))

    def add_module(self, path: str) -> None:
        self._add(path)
        if self._copied_to and path.startswith(f"{self.root}/"):
            self._add(self._copied_to + path.removeprefix(self.root))

    def _add(self, path: str) -> None:
        route = follow(known_part(path), self.tree.links)
        for each in (*route.links, route.end):
            while each and not _is_plain(each):
                each = (posixpath.dirname(each) or ".") if each in self.tree.ids else None
            if each:
                self.found.add(each)

    def note(self, text: str, use: Use, *, start: Sequence[str] = ()) -> None:
        """`start` has the folders that a command may be run in, if not the root module's."""
        if use == "command":
            self._note_command(text, list(start) or [self.root])
        elif may_leave(text) or (use == "path" and text.startswith(UNKNOWN)):
            is_one_path = len(text.split()) == 1
            # A name may have spaces in it, or other marks at which words end.
            for path in self.meanings(text, self.root, guess=False):
                if len(_WORD.findall(known_part(path))) > 1 and self.exists(path):
                    self.add(path)
            for word in words(text):
                # In other text, such as a script for a server, `cd ..` is about another machine.
                is_named = is_one_path or known_part(word).strip(f"./{UNKNOWN}")
                if (is_named and may_leave(word)) or _UNKNOWN_START.match(word):
                    for path in self.meanings(word, self.root, guess=use == "path"):
                        self.add(path)

    def meanings(self, word: str, start: str, *, guess: bool) -> Iterator[str]:
        """The paths from the repository's top that `word` may stand for."""
        if word.startswith(TOP):
            yield f".{word.removeprefix(TOP)}"
        elif word.startswith(f"{WORKSPACE}/"):
            # Containers often have such a folder too, so it must name something here.
            path = word.removeprefix(f"{WORKSPACE}/")
            yield from [path] if known_part(path) and self.exists(path) else []
        elif unknown := _UNKNOWN_START.match(word):
            rest = word[unknown.end() :]
            if may_leave(rest):
                yield f"{start}{rest}"
            # It starts at a folder that only a run can tell, most likely this or one above.
            name = rest.rpartition("/..")[2]
            if (guess or may_leave(rest)) and known_part(name).strip("/."):
                guesses = (f"{folder}{name}" for folder in (start, *PurePosixPath(start).parents))
                yield from filter(self.exists, guesses)
        elif not word.startswith(("/", UNKNOWN)):
            yield f"{start}/{word}"

    def contents(self, path: str) -> dict[str, str]:
        """Of each text file that `path` may be."""
        folder = self.tree.resolve(known_part(path))
        paths = [folder] if folder else []
        if folder and UNKNOWN in path:
            pattern = posixpath.join(folder, path[len(known_part(path)) :].lstrip("/"))
            pattern = pattern.removeprefix("./").replace(UNKNOWN, "*")
            paths = [each for each in self.tree.ids if fnmatchcase(each, pattern)]
        read = self.files.read(self.commit, paths).items()
        return {p: data.decode("utf-8-sig", "replace") for p, data in read if b"\0" not in data}

    def exists(self, path: str) -> bool:
        return self.tree.resolve(known_part(path)) in self.tree.ids

    def _note_command(self, text: str, folders: list[str], script_folder: str = "") -> None:
        previous = ""
        for word in words(_ROUND_TRIP.sub(r"\1", _COMMENT_LINE.sub("", text))):
            is_beside = script_folder and _UNKNOWN_START.match(word)
            starts = [script_folder] if is_beside else folders
            paths = [path for s in starts for path in self.meanings(word, s, guess=True)]
            for path in paths:
                end = self.tree.resolve(path)
                if may_leave(word) or (UNKNOWN in word and "/" in word) or end in self.tree.ids:
                    self.add(path)
                if previous in ("cd", "pushd") and end in self.tree.folders and end not in folders:
                    folders = [*folders, end]
                self._note_script(end, folders)
            previous = word

    def _note_script(self, path: str | None, folders: list[str]) -> None:
        if path and path not in self._scripts and path in self.tree.ids:
            self._scripts.add(path)
            for text in self.contents(path).values():
                if text.startswith("#!") or path.endswith((".sh", ".bash", ".py", ".js", ".rb")):
                    own = posixpath.dirname(path) or "."
                    # Most often that is `cd "$(dirname "$0")"`.
                    moves = _COMPUTED_CD.search(text) and own not in folders
                    self._note_command(text, [*folders, own] if moves else folders, own)


def known_part(path: str) -> str:
    computed = _COMPUTED.search(path)
    return posixpath.dirname(path[: computed.start()]) if computed else path


def _is_plain(path: str) -> bool:
    try:
        return clean_path(path) == path
    except GitError:
        return False
