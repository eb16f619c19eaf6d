"""The origins of all that a configuration declares, carried along its references."""

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import partial

from iacportal.tf.language.hcl import Block
from iacportal.tf.masking.flow.bodies import BodyReader, Quotes, iterator_over
from iacportal.tf.masking.flow.code import Code, File
from iacportal.tf.masking.flow.expressions import Scope
from iacportal.tf.masking.flow.origins import (
    ANY,
    ITEMS,
    PLAIN,
    Origin,
    Secrecy,
    holding,
    leaf,
    union,
)

_NOT_ARGUMENTS = ("count", "for_each", "depends_on", "provider", "providers", "lifecycle")
_COMMANDS = ("provisioner", "connection")
# Attributes in which providers repeat an argument.
_COPIES = {"tags": "tags_all", "labels": "effective_labels", "input": "output"}
# What providers add to every resource. No code can name this address.
_DEFAULTS = "provider defaults"
# What a data source returns is computed from its arguments. These resources are like that too.
_COMPUTING_RESOURCES = {"archive_file", "cloudinit_config", "random_shuffle", "htpasswd_password"}
# Its arguments only say where the state is.
_REMOTE_STATE = "terraform_remote_state"
# It only quotes its arguments, and approvers need to read the result.
_POLICY_DOCUMENT = "aws_iam_policy_document"
_ALL_COMPUTED = holding({ANY: leaf(Secrecy.COMPUTED)})
_INDEX = re.compile(r"\[.*?\]")


class Program:
    """An address here has no instance keys: all of a block's instances share one origin."""

    def __init__(self, code: Code, variables: Mapping[str, Origin]) -> None:
        self.code = code
        # Each resource's attributes, and each root output as `output.NAME`.
        self.places: dict[str, Origin] = {}
        # The instance keys of each resource and module call that has a `for_each`.
        self.keys: dict[str, Origin] = {}
        self.with_secret_commands: set[str] = set()
        self.with_secret_ids: set[str] = set()  # In their `import` blocks.
        # The prefixes of modules that are given a secret, and whose code cannot be read.
        self.unread_modules: set[str] = set()
        self.quotes = Quotes()
        self.names: set[str] = set()

        self._origins = {f"var.{name}": origin for name, origin in variables.items()}
        self.found: dict[str, Origin] = {}
        self._readers: defaultdict[str, dict[_BlockStep, None]] = defaultdict(dict)
        self.step_of: dict[str, _BlockStep] = {}
        self._pending: dict[_BlockStep, None] = {}
        for prefix, files in code.modules.items():
            for file in files:
                self._enter(prefix, file)
        # Values first, so that few resources need to be read twice.
        self._pending = dict.fromkeys(sorted(self._pending, key=lambda step: step.is_resource))
        self._settle()

    def origin_at(self, address: str) -> Origin:
        if self.unread_modules and address.startswith(tuple(self.unread_modules)):
            self.places[address] = _ALL_COMPUTED
        return self.places.get(address, PLAIN)

    def is_read(self, address: str) -> bool:
        return address in self._readers

    def found_in(self, attributes: Mapping[str, Origin]) -> bool:
        """Follow the secrets that providers were seen to put there. True if any was news."""
        for address, origin in attributes.items():
            if _grow(self.found, address, origin) and address in self.step_of:
                self._pending[self.step_of[address]] = None
        is_news = bool(self._pending)
        self._settle()
        return is_news

    def _enter(self, prefix: str, file: File) -> None:
        for block in file.blocks:
            # Locals use each other, so each is a step of its own.
            singles = (Block("locals", [], each.line, [each]) for each in block.attributes)
            checked = [Block("assert", [], block.line, block.attributes), *block.blocks]
            for each in {"locals": singles, "check": checked}.get(block.type, [block]):
                self._pending[_BlockStep(self, prefix, file, each)] = None

    def _settle(self) -> None:
        while self._pending:
            # A step stays pending until its turn, so that earlier ones do not queue it again.
            for step in list(self._pending):
                del self._pending[step]
                step()

    def lookup(self, prefix: str, reader: "_BlockStep", name: str) -> Origin:
        self._readers[prefix + name][reader] = None
        return self._origins.get(prefix + name, PLAIN)

    def define(self, address: str, origin: Origin) -> None:
        if _grow(self._origins, address, origin):
            self._pending |= self._readers.get(address, {})


class _BlockStep:
    """Reads one block, and again whenever something that it names turns out to hold more."""

    def __init__(self, program: Program, prefix: str, file: File, block: Block) -> None:
        self.program, self.prefix, self.file, self.block = program, prefix, file, block
        self.is_resource = block.type in ("resource", "data", "output")
        self.reader = BodyReader(file, program.quotes)
        self.scope = Scope(
            partial(program.lookup, prefix, self), partial(program.code.template, prefix)
        )

    def __call__(self) -> None:
        program, prefix, block = self.program, self.prefix, self.block
        match block.type, block.labels:
            case "locals", _:
                for name, origin in self.reader.body(block, self.scope).members.items():
                    program.define(f"{prefix}local.{name}", origin)
            case "variable", [name]:
                default = self.reader.body(block, self.scope).members.get("default", PLAIN)
                program.define(f"{prefix}var.{name}", default)
            case "output", [name]:
                self.output(name, self.reader.body(block, self.scope).members.get("value", PLAIN))
            case "module", [name]:
                self.module_call(name)
            case "provider", _:
                self.provider(self.reader.body(block, self.scope).members)
            case "import", _:
                self.import_block()
            case "resource", [kind, name]:
                self.resource(f"{prefix}{kind}.{name}", kind)
            case "data" | "ephemeral", [kind, name]:
                self.resource(f"{prefix}{block.type}.{kind}.{name}", kind)
            case _:
                self.reader.body(block, self.scope)

    def module_call(self, name: str) -> None:
        program, address = self.program, f"{self.prefix}module.{name}"
        arguments = self.reader.body(self.block, self.instance_scope(address))
        for argument, origin in arguments.members.items():
            program.define(f"{address}.var.{argument}", origin)
        outputs = self.scope.lookup(f"module.{name}.outputs")
        if arguments.peak and not program.code.modules.get(f"{address}."):
            program.unread_modules.add(f"{address}.")
            outputs = _ALL_COMPUTED
        program.define(address, self.repeated(address, outputs))

    def provider(self, given: Mapping[str, Origin]) -> None:
        tags = given.get("default_tags", PLAIN).member("tags")
        labels = given.get("default_labels", PLAIN)
        added = holding({"tags_all": tags, "effective_labels": labels, "terraform_labels": labels})
        if added.peak:
            self.program.define(_DEFAULTS, added.secret_part())

    def import_block(self) -> None:
        given = self.reader.body(self.block, self.instance_scope("import")).members
        if given.get("id", PLAIN).peak >= Secrecy.COMPUTED:
            targets = (each.source for each in self.block.attributes if each.name == "to")
            self.program.with_secret_ids.update(_INDEX.sub("", each) for each in targets)

    def output(self, name: str, origin: Origin) -> None:
        if self.prefix:
            self.program.define(f"{self.prefix}outputs", holding({name: origin}))
        else:
            self.program.names.add(f"output.{name}")
            _grow(self.program.places, f"output.{name}", origin)

    def resource(self, address: str, kind: str) -> None:
        program = self.program
        program.step_of[address] = self
        scope = self.instance_scope(address)
        if any(each.type in (*_COMMANDS, "lifecycle") for each in self.block.blocks):
            own = scope.lookup(f"{address.removeprefix(self.prefix)}.self")
            scope = scope.binding({"self": own})
        given = self.reader.body(self.block, scope).members
        if any(given.get(name, PLAIN).peak for name in _COMMANDS):
            program.with_secret_commands.add(address)
        members = {n: each for n, each in given.items() if n not in (*_NOT_ARGUMENTS, *_COMMANDS)}
        copies = {copy: members[name] for name, copy in _COPIES.items() if name in members}
        attributes = holding(copies | members)
        if attributes.peak and (self.block.type != "resource" or kind in _COMPUTING_RESOURCES):
            attributes = union([attributes, self.results(kind, attributes)])
        if self.block.type == "resource":
            attributes = union([attributes, program.lookup("", self, _DEFAULTS)])
        _grow(program.places, address, attributes)
        attributes = union([program.places[address], program.found.get(address, PLAIN)])
        # Along a chain of resources, literals would pile up.
        attributes = attributes.without_ingredients()
        program.define(f"{address}.self", attributes)
        program.define(address, self.repeated(address, attributes))

    def results(self, kind: str, arguments: Origin) -> Origin:
        if kind == _REMOTE_STATE:
            return PLAIN
        if kind == _POLICY_DOCUMENT:
            document = leaf(max(arguments.peak, Secrecy.ESCAPED))
            return holding({"json": document, "minified_json": document})
        return _ALL_COMPUTED

    def instance_scope(self, address: str) -> Scope:
        self.program.names.add(address)
        over = next((each for each in self.block.attributes if each.name == "for_each"), None)
        if over is None:
            return self.scope
        origin = self.reader.attribute(over, self.scope)
        _grow(self.program.keys, address, origin.key())
        return self.scope.binding({"each": iterator_over(origin)})

    def repeated(self, address: str, instance: Origin) -> Origin:
        if keys := self.program.keys.get(address):
            instances = holding({ANY: instance})
            return union([leaf(keys.peak), instances])
        is_counted = any(each.name == "count" for each in self.block.attributes)
        return holding({ITEMS: instance}) if is_counted else instance


def _grow(origins: dict[str, Origin], address: str, origin: Origin) -> bool:
    """Whether that added anything. An override file's block only adds to the one it overrides."""
    old = origins.get(address)
    origins[address] = union([old or PLAIN, origin.bounded()])
    return origins[address] != old
