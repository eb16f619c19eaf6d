"""Following a root module through its local modules, to each attribute that may take a path."""

import posixpath
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PurePosixPath
from typing import NamedTuple

from iacportal.git.documentation import Opened
from iacportal.tf.language import varfiles
from iacportal.tf.language.config import config_names
from iacportal.tf.language.configfile import read_var_file
from iacportal.tf.language.hcl import Attribute, Block
from iacportal.tf.language.reads import syntax, values
from iacportal.tf.language.reads.evaluation import Scope
from iacportal.tf.language.reads.opening import open_command, open_text
from iacportal.tf.language.reads.paths import Files, NamedPaths, Use
from iacportal.tf.language.reads.values import TOP, UNKNOWN, TooComplex, Value, either, texts

_MAX_MODULE_CALLS = 2000
_COMMANDS = {"args", "command", "commands", "interpreter", "program"}
_PATH = re.compile(r"(\w+_)?(chart|context|dir|directory|file|filename|path|script|source)s?")
# Their commands run elsewhere.
_CONTAINERS = {"container", "containers", "init_container"}
# Never a path. They can still open a file, as `count = fileexists(…) ? 1 : 0` does.
_INERT = {"condition", "count", "default", "description", "error_message", "for_each"}


@dataclass(frozen=True, kw_only=True)
class Root:
    """A root module, and what it is given from outside its repository."""

    folder: str
    engine: str
    workspace: str = "default"
    # Both from `folder`.
    var_files: Sequence[str] = ()
    backend_files: Sequence[str] = ()
    # None stands for a secret, which must not end up in a path.
    variables: Mapping[str, str | None] = field(default_factory=dict)
    environment: Mapping[str, str | None] = field(default_factory=dict)
    # Where a wrapper runs a copy of the module, the files that it adds, and what else it may
    # give the variables, as objects.
    copied_to: str = ""
    added_files: Sequence[tuple[str, bytes]] = ()
    added_inputs: Value = field(default_factory=list)


class Reads(NamedTuple):
    # From the repository's top, and none inside another.
    paths: list[str]
    # Where in those a document may be read too.
    opened: set[Opened]


def everything() -> Reads:
    return Reads(["."], {Opened(".")})


def paths_read(files: Files, commit: str, root: Root) -> Reads:
    """All of the repository, if there is no telling."""
    folder = files.remote.tree(commit).resolve(root.folder) or root.folder
    paths = NamedPaths(files, commit, folder, root.copied_to)
    paths.add_module(f"{root.folder}/.")
    for name in (*root.var_files, *root.backend_files):
        paths.add(posixpath.join(root.folder, name))
    try:
        for text in filter(None, root.environment.values()):
            paths.note(text, "text")
            open_text(paths, text)
        _Module(_Walk(paths, root), paths.root, _inputs(paths, root)).visit()
    except (TooComplex, RecursionError):
        return everything()
    return Reads(outermost(paths.found), paths.opened)


def outermost(found: set[str]) -> list[str]:
    return sorted(p for p in found if found.isdisjoint(map(str, PurePosixPath(p).parents)))


_Inputs = Mapping[str, Callable[[], Value]]


def _inputs(paths: NamedPaths, root: Root) -> _Inputs:
    """In the engine's order, where the last wins."""
    found = {
        name.removeprefix("TF_VAR_"): _typed(text)
        for name, text in root.environment.items()
        if name.startswith("TF_VAR_")
    }
    names = [*varfiles.auto_var_files(paths.tree.folders.get(paths.root, ())), *root.var_files]
    contents = paths.files.read(paths.commit, (f"{paths.root}/{name}" for name in names))
    for name, content in contents.items():
        found |= {a.name: values.from_json(a.value) for a in read_var_file(name, content)}
    found |= {name: _typed(text) for name, text in root.variables.items()}
    return {name: partial(list, value) for name, value in found.items()}


def _typed(text: str | None) -> Value:
    """It is taken as text or as HCL, depending on the variable."""
    if text and text.lstrip().startswith(("[", "{", '"')):
        for attribute in read_var_file("typed.tfvars", f"value = {text.strip()}".encode()):
            return values.from_json(attribute.value)
    return values.from_json(text)


@dataclass
class _Walk:
    paths: NamedPaths
    root: Root
    module_calls: int = 0


@dataclass(frozen=True)
class _Declared:
    block: Block
    is_json: bool

    def expression(self, attribute: Attribute) -> syntax.Expression:
        return (
            syntax.parse_json(attribute.value) if self.is_json else syntax.parse(attribute.source)
        )

    def named(self, name: str) -> list[syntax.Expression]:
        return [self.expression(each) for each in self.block.attributes if each.name == name]


class _Module:
    """One call of a module. An override adds to the possibilities, and takes none away."""

    def __init__(
        self, walk: _Walk, folder: str, inputs: _Inputs, callers: Sequence[str] = ()
    ) -> None:
        walk.module_calls += 1
        if walk.module_calls > _MAX_MODULE_CALLS:
            raise TooComplex
        self._walk, self._paths = walk, walk.paths
        self._folder, self._inputs, self._callers = folder, inputs, (*callers, folder)
        self._scope = Scope(walk.paths, self._look_up)
        self._known: dict[tuple[str, ...], Value] = {}
        self._children: dict[str, list[_Module]] = {}
        self._blocks = self._read()
        self._by_name: dict[tuple[str, str], list[_Declared]] = {}
        for each in self._blocks:
            block = each.block
            names = [a.name for a in block.attributes] if block.type == "locals" else block.labels
            for name in names:
                self._by_name.setdefault((block.type, name), []).append(each)

    def visit(self) -> None:
        for each in self._blocks:
            block = each.block
            # These only hand values on. What counts is the attribute that takes one in the end.
            is_local_call = block.type == "module" and all(map(self._called, block.labels))
            self._visit(each, self._scope, takes=not (is_local_call or block.type in _HAND_ON))
        for children in list(self._children.values()):
            for child in children:
                child.visit()

    def _read(self) -> list[_Declared]:
        paths = self._paths
        names = config_names(paths.tree.folders.get(self._folder, ()), self._walk.root.engine)
        wanted = [path for name in names if paths.tree.file_id(path := f"{self._folder}/{name}")]
        contents = paths.files.read(paths.commit, wanted)
        if len(contents) < len(wanted):
            raise TooComplex
        blocks = []
        added = self._walk.root.added_files if self._is_root else ()
        for name, content in (*contents.items(), *added):
            file = paths.files.parse(name, content)
            blocks += [_Declared(block, name.endswith(".json")) for block in file.blocks]
            if not file.is_readable:
                text = content.decode(errors="replace").replace("${path.module}", self._path)
                paths.note(text, "text")
                paths.open(".")
        return blocks

    @property
    def _is_root(self) -> bool:
        return len(self._callers) == 1

    @property
    def _path(self) -> str:
        return posixpath.relpath(f"/{self._folder}", f"/{self._paths.root}")

    def _visit(self, declared: _Declared, scope: Scope, *, takes: bool) -> None:
        paths, scope = self._paths, _with_each(declared, scope)
        folders = (text for e in declared.named("working_dir") for text in texts(scope.evaluate(e)))
        start = [path for text in folders for path in paths.meanings(text, paths.root, guess=True)]
        for attribute in declared.block.attributes:
            value = scope.evaluate(declared.expression(attribute))
            if takes and attribute.name not in _INERT:
                for text in texts(value):
                    paths.note(text, _use(attribute.name), start=start)
                self._open(declared.block.type, attribute.name, value, start or [paths.root])
        for inner in declared.block.blocks:
            self._visit(replace(declared, block=inner), scope, takes=takes)

    def _open(self, holder: str, name: str, value: Value, folders: list[str]) -> None:
        """An object's keys say what its members are for, as the names of attributes do."""
        use = "command" if holder == "lifecycle_commands" else _use(name)
        for option in value:
            if isinstance(option, tuple):
                self._open(holder, name, values.members([option]) if option else [], folders)
            elif isinstance(option, dict):
                for key, member in option.items():
                    open_text(self._paths, key)
                    self._open(name, key, member, folders)
            elif use == "command" and holder not in _CONTAINERS:
                open_command(self._paths, option, folders)
            else:
                open_text(self._paths, option, is_path=use == "path")

    def _called(self, name: str) -> list["_Module"]:
        """The local modules that the call of that name may be of."""
        if name in self._children:
            return self._children[name]
        self._children[name] = []
        calls = self._by_name.get(("module", name), [])
        given = {attribute.name for call in calls for attribute in call.block.attributes}
        inputs = {each: partial(self._attribute, "module", name, each) for each in given}
        for source in texts(self._attribute("module", name, "source")):
            if source.startswith(("./", "../", f"{TOP}/")):
                path = next(self._paths.meanings(source, self._folder, guess=False))
                # A module whose source is computed is not read here, so it may read anything.
                (self._paths.add if UNKNOWN in path else self._paths.add_module)(path)
                folder = self._paths.tree.resolve(path)
                if folder in self._paths.tree.folders and folder not in self._callers:
                    self._children[name].append(_Module(self._walk, folder, inputs, self._callers))
        return self._children[name]

    def _attribute(self, kind: str, label: str, name: str) -> Value:
        return either(
            _with_each(each, self._scope).evaluate(expression)
            for each in self._by_name.get((kind, label), ())
            for expression in each.named(name)
        )

    def _look_up(self, reference: tuple[str, ...]) -> Value | None:
        if reference not in self._known:
            self._known[reference] = [UNKNOWN]  # If it is asked for meanwhile, it refers to itself.
            self._known[reference] = self._work_out(reference)
        return self._known[reference] or None

    def _work_out(self, reference: tuple[str, ...]) -> Value:
        match reference:
            case "path", "module":
                return [self._path]
            case "path", "root":
                return ["."]
            case "path", "cwd":
                return [f"{TOP}/{self._paths.root}"]
            case "terraform" | "tofu", "workspace":
                return [self._walk.root.workspace]
            case "data", "archive_file", name, *_, "output_path":
                return self._attribute("data", name, "output_path")
            case "local", name:
                return self._attribute("locals", name, name)
            case "var", name:
                given = self._inputs[name]() if name in self._inputs else []
                default = self._attribute("variable", name, "default")
                # A null gives way to the default, and is among the unknown.
                found = given if given and UNKNOWN not in given else either([given, default])
                return either([found, *self._added_input(name)])
            case "module", name, output if self._outputs(name, output):
                return self._outputs(name, output)[output]
            case "module", name:
                outputs = self._outputs(name)
                return [outputs, {UNKNOWN: [outputs]}]
        return []

    def _added_input(self, name: str) -> list[Value]:
        return [
            values.index([each], [name])
            for each in (self._walk.root.added_inputs if self._is_root else ())
            if not isinstance(each, dict) or any(key == name or UNKNOWN in key for key in each)
        ]

    def _outputs(self, call: str, only: str = "") -> dict[str, Value]:
        children = self._called(call)
        names = {name for child in children for kind, name in child._by_name if kind == "output"}
        return {
            name: either(child._attribute("output", name, "value") for child in children)
            for name in (names & {only} if only else names)
        }


_HAND_ON = ("locals", "output")


def _with_each(declared: _Declared, scope: Scope) -> Scope:
    if not (loops := declared.named("for_each")):
        return scope
    over, block = scope.evaluate(loops[0]), declared.block
    names = [each.text for each in declared.named("iterator")] or block.labels
    name = "".join(names[:1]) if block.type == "dynamic" else "each"
    return scope.binding({name: [{"key": values.keys(over), "value": values.members(over)}]})


def _use(attribute: str) -> Use:
    return "command" if attribute in _COMMANDS else "path" if _PATH.fullmatch(attribute) else "text"
