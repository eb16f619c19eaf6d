"""Which paths of its repository a unit reads."""

import posixpath
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from iacportal.git.documentation import Opened
from iacportal.git.tree import Tree
from iacportal.tf.language import varfiles
from iacportal.tf.language.config import config_names
from iacportal.tf.language.reads import Files, Reads, Root, paths_read
from iacportal.tf.language.reads.modules import everything, outermost
from iacportal.tf.language.reads.opening import open_text
from iacportal.tf.language.reads.paths import NamedPaths, words
from iacportal.tf.language.reads.values import UNKNOWN, TooComplex, Value, texts
from iacportal.tf.terragrunt.reading.configs import Config
from iacportal.tf.terragrunt.reading.functions import var_files
from iacportal.tf.terragrunt.reading.sources import LocalSource, local_sources
from iacportal.tf.terragrunt.reading.units import (
    HOOK_BLOCKS,
    labelled,
    merged,
    open_unit,
    unit_folders,
    unit_var_files,
)

# The engine runs this far below the unit's folder.
_CACHE = ".terragrunt-cache/a/b"


def stack_paths(files: Files, commit: str, root: Root) -> Reads:
    """Like `paths_read`, for a folder that may be a unit."""
    if not (config := open_unit(files, commit, root.folder, root.environment)):
        return paths_read(files, commit, root)
    try:
        config.everything()
        found = {*_read_by_the_engine(config, root), *_read_by_commands(config)}
    except (TooComplex, RecursionError):
        return everything()
    paths = config.reading.paths
    return Reads(outermost(found | paths.found), paths.opened)


def _read_by_the_engine(config: Config, root: Root) -> Iterator[str]:
    paths, unit = config.reading.paths, config.folder
    names = paths.tree.folders.get(paths.tree.resolve(unit) or unit, [])
    own = [f"{unit}/{name}" for name in (*varfiles.auto_var_files(names), *root.var_files)]
    paths.add_module(unit)
    for path in (*own, *(f"{unit}/{name}" for name in root.backend_files)):
        paths.add(path)
    inputs = [*merged(config, "inputs"), *var_files(paths, [*own, *unit_var_files(config)])]
    extra = merged(config, "terraform", "extra_arguments")
    given = texts([*labelled(extra, "arguments"), *labelled(extra, "env_vars")])
    if any(
        text.startswith((UNKNOWN, "TF_VAR_", "-var=", "-var ")) or text == "-var" for text in given
    ):
        inputs.append(UNKNOWN)
    sources = local_sources(config)
    is_local = sources and len(sources) == len(config.setting("terraform", "source"))
    if config.setting("terraform", "source") and not is_local:
        # What a module from elsewhere does with a path is not known.
        given += texts(inputs)
    for text in (*given, *texts(merged(config, "remote_state", "config"))):
        paths.note(text, "text")
        open_text(paths, text)
    # The unit's own files are copied over the source.
    code = paths.files.read(paths.commit, (f"{unit}/{n}" for n in config_names(names, root.engine)))
    added = [*code.items(), *_generated(config)]
    for source in sources or [LocalSource(unit, ".")]:
        copy = replace(
            root,
            folder=source.module,
            var_files=(),
            backend_files=(),
            copied_to=f"{unit}/{_CACHE}/{source.inside}",
            added_files=added,
            added_inputs=inputs,
        )
        reads = paths_read(paths.files, paths.commit, copy)
        paths.opened |= {*reads.opened, *_in_unit(paths, source, reads)}
        yield from reads.paths


def _in_unit(paths: NamedPaths, source: LocalSource, reads: Reads) -> Iterator[Opened]:
    """What the module reads in its own folder may be a file that was copied from the unit's."""
    module = paths.tree.resolve(source.module) or source.module
    for each in reads.opened:
        if PurePosixPath(each.path).is_relative_to(module):
            inside = posixpath.relpath(each.path, module)
            yield Opened(posixpath.normpath(f"{paths.root}/{inside}"), each.ending)
        elif PurePosixPath(module).is_relative_to(each.path):
            yield Opened(paths.root, each.ending)


def _generated(config: Config) -> Iterator[tuple[str, bytes]]:
    for text in texts(labelled(merged(config, "generate"), "contents")):
        code = text.replace("$${", "${").replace(UNKNOWN, "${unknown}")
        yield (
            ("generated.tf.json" if code.lstrip().startswith("{") else "generated.tf"),
            code.encode(),
        )


def _read_by_commands(config: Config) -> Iterator[str]:
    """For hooks and `run_cmd`, whose scripts often look for their input above the unit."""
    unit = config.reading.paths
    paths = NamedPaths(unit.files, unit.commit, unit.root)
    hooks: Value = [each for kind in HOOK_BLOCKS for each in merged(config, "terraform", kind)]
    folders = [unit.root, *config.absolute(labelled(hooks, "working_dir"))]
    commands = [*config.reading.commands, labelled(hooks, "execute")]
    named: set[str] = set()
    for text in (text for command in commands for text in texts(command)):
        paths.note(text, "command", start=folders)
        unit.open(".")
    for path in paths.found:
        for script in paths.contents(path).values():
            named.update(word.rpartition("/")[2] for word in words(script))
    for folder in PurePosixPath(unit.root).parents:
        beside = named.intersection(paths.tree.folders.get(str(folder), ()))
        yield from filter(paths.tree.file_id, (str(folder / name) for name in beside))
    others = {*unit_folders(paths.tree)} - {unit.root, *map(str, PurePosixPath(unit.root).parents)}
    for path in paths.found:
        is_above = PurePosixPath(unit.root).is_relative_to(path)
        yield from _without(paths.tree, path, others) if is_above else [path]


def _without(tree: Tree, path: str, units: set[str]) -> Iterator[str]:
    """A script that names a folder above its unit is finding its way, not reading other units."""
    if not any(path == "." or f"{unit}/".startswith(f"{path}/") for unit in units):
        yield path
    elif path not in units:
        for name in tree.folders[path]:
            yield from _without(tree, posixpath.normpath(f"{path}/{name}"), units)
