"""Holding a configuration's origins against real values, to hide what comes from its secrets."""

import json
from collections.abc import Iterator, Mapping

from iacportal.tf.formats import jsontext
from iacportal.tf.formats.jsontext import Json, leaf_texts
from iacportal.tf.formats.plan import Plan, ShownValues, ValueChange, without_keys
from iacportal.tf.formats.state import State
from iacportal.tf.language.addresses import Addresses
from iacportal.tf.masking.flow.code import Code
from iacportal.tf.masking.flow.literals import changes_of, learn_literals
from iacportal.tf.masking.flow.masks import is_secret, mask_by_origin, merged, origin_by_content
from iacportal.tf.masking.flow.memory import Memory
from iacportal.tf.masking.flow.origins import PLAIN, Origin, Secrecy, union
from iacportal.tf.masking.flow.plain import literals_beside_secrets, plain_in_documents
from iacportal.tf.masking.flow.program import Program
from iacportal.tf.masking.masks import marked_values
from iacportal.tf.masking.scrubber import SHORTEST_WORD, Scrubber
from iacportal.tf.masking.secrets import learn_plan
from iacportal.tf.masking.state_masks import attributes_of

# An instance's address, and its attributes.
Instance = tuple[str, Json]


class Tracer:
    """Teaches `scrubber`. `secrets` are the values of the stack's secret variables of any kind."""

    def __init__(
        self,
        code: Code,
        variables: Mapping[str, Origin],
        secrets: list[str],
        memory: Memory,
        scrubber: Scrubber,
    ) -> None:
        self.program = program = Program(code, variables)
        self.scrubber = scrubber
        # The addresses whose values are known, so that an error about them can be scrubbed.
        self.seen: set[str] = set()
        self._past, self._remembered = memory.places, set(memory.values)
        self._gone_with_keys = memory.with_secret_keys - program.names
        self._has_secrets = bool(secrets or memory.values)
        # These know nothing that is only marked, which the engine follows by itself. The second
        # also learns what is computed.
        self._given, self._own = Scrubber(), Scrubber()
        for each in (self._given, self._own):
            each.inject(secrets)
            each.add(memory.values, without=memory.plain)
        self._secret_names = {name for name, origin in variables.items() if origin.peak}
        self._plain_variables: list[Json] = []
        # Values that the code has from elsewhere, and those with all else that is no secret.
        self._unrelated: set[str] = set()
        self._plain: set[str] = set()
        self._open: set[str] = set()
        self._keys = Addresses()
        # What the state holds, or is about to: computed values, and whether each output is one.
        self._stored: set[str] = set()
        self._outputs: dict[str, bool] = {}
        scrubber.insist(text for file in code.files for text in file.sensitive_literals)
        self._teach_addresses()

    def mark_plan(self, plan: Plan, *, is_applied: bool = False) -> None:
        changes = changes_of(plan)
        self._open |= learn_literals(self.scrubber, self.program.places, changes)
        self.scrubber.excuse(self._open)
        learn_plan(self.scrubber, plan)
        if self._has_secrets:
            given = (plan.variables or {}).items()
            self._plain_variables = [v for name, v in given if name not in self._secret_names]
            prior = self._shown(plan.prior_state.values if plan.prior_state else None)
            self._follow([*prior, *((address, change.after) for address, change in changes)])
            earlier = {each.address: each.previous_address for each in plan.resource_changes or ()}
            for address, change in changes:
                is_stored = is_applied or change.actions == ("no-op",)
                self._mark(address, earlier.get(address), change, is_stored=is_stored)
                if address.startswith("output.") and is_stored:
                    self._note_output(address, change)
            self._hide_check_messages(plan)

    def learn_shown_state(self, shown: ShownValues | None) -> None:
        if self._has_secrets and shown:
            outputs = {name: each.value for name, each in (shown.outputs or {}).items()}
            self._learn_stored(list(self._shown(shown)), outputs)

    def learn_state(self, state: State) -> None:
        instances = [
            (instance.address, attributes_of(stored))
            for each in state.resources
            for instance, stored in zip(each.described_instances(), each.instances, strict=True)
        ]
        self._learn_stored(instances, {name: each.value for name, each in state.outputs.items()})

    def record_in(self, memory: Memory) -> None:
        memory.add_places(self.program.places)
        memory.add_values(self._stored, self._plain)
        memory.with_secret_keys = self._keys.with_secret_keys
        memory.written_keys = self._keys.written_keys if memory.with_secret_keys else set()
        memory.outputs -= self._outputs.keys()
        memory.outputs |= {name for name, is_hidden in self._outputs.items() if is_hidden}
        if self._open:
            # Also an output's literals, in case the apply puts one into something sensitive.
            outputs = (o for name, o in self.program.places.items() if name.startswith("output."))
            shared = self._open.intersection(union(outputs).all_literals())
            memory.excused = self.scrubber.excused(self._open)
            memory.excused |= {text for text in shared if not self.scrubber.spans(text)}

    def _shown(self, shown: ShownValues | None) -> Iterator[Instance]:
        """Only what the code reads or fills with secrets is worth decoding."""
        for each in shown.resources() if shown else ():
            block = without_keys(each.address)
            is_needed = self.program.is_read(block) or self._origin(block).peak
            yield each.address, jsontext.decode_any(each.values) if is_needed else None

    def _origin(self, address: str) -> Origin:
        return self.program.origin_at(without_keys(address))

    def _follow(self, instances: list[Instance]) -> None:
        """A provider may copy a secret into any attribute, from which the code goes on."""
        program = self.program
        read = [
            (block, {name: each for name, each in values.items() if name in program.code.words})
            for address, values in instances
            if isinstance(values, dict) and program.is_read(block := without_keys(address))
        ]
        while True:
            # Afresh in each round: what seemed unrelated may turn out to come from a copy.
            clean = [values for block, values in read if self._computes_nothing(block)]
            self._note_unrelated([self._plain_variables, clean])
            # What a data source returns counts where the code uses it.
            computed = [self._computed(self._origin(a), v) for a, v in instances if not _is_data(a)]
            self._own.add(set().union(*computed), without=self._plain)
            found: dict[str, list[Origin]] = {}
            for block, values in read:
                if (origin := origin_by_content(values, self._holds_secret)).peak:
                    found.setdefault(block, []).append(origin)
            if not program.found_in({block: union(each) for block, each in found.items()}):
                break
        self._teach_addresses()

    def _computes_nothing(self, block: str) -> bool:
        origins = (self._origin(block), self._past.get(block, PLAIN))
        return not _is_data(block) and all(each.peak < Secrecy.COMPUTED for each in origins)

    def _note_unrelated(self, values: Json) -> None:
        """A list's items share an origin, so an ID beside a secret would count as one."""
        texts = {text for text in leaf_texts(values) if len(text) >= SHORTEST_WORD}
        self._unrelated = {text for text in texts if not self._holds_secret(text)}
        self._plain = self._unrelated | literals_beside_secrets(self.program.places.values())

    def _holds_secret(self, text: str) -> bool:
        return bool(self._own.spans(text))

    def _is_secret(self, origin: Origin, value: Json, is_exact: bool) -> bool:
        if is_secret(self._given, origin, value, is_exact):
            return origin.secrecy is Secrecy.CHOSEN or str(value) not in self._unrelated
        if isinstance(value, str) and self._holds_secret(value):
            for scrubber in (self.scrubber, self._own):
                scrubber.add_hashes([value])
        return False

    def _computed(self, origin: Origin, value: Json) -> set[str]:
        self._plain.update(plain_in_documents(origin, value))
        mask = mask_by_origin(origin, value, self._is_secret)
        return set(leaf_texts(list(marked_values(value, mask)))) if mask else set()

    def _was_computed(self, origin: Origin, value: Json, is_exact: bool) -> bool:
        texts = set(leaf_texts(value)) - self._open
        return origin.peak >= Secrecy.COMPUTED and not self._remembered.isdisjoint(texts)

    def _mark(
        self, address: str, earlier: str | None, change: ValueChange, *, is_stored: bool
    ) -> None:
        self.seen.add(address)
        origin = self._origin(address)
        if change.importing and without_keys(address) in self.program.with_secret_ids:
            self.scrubber.add(leaf_texts(change.importing))
        past = union(
            self._past.get(without_keys(each), PLAIN) for each in {address, earlier} if each
        )
        self._learn(address, origin, [change.before, change.after], is_stored=is_stored)
        if not (origin.peak or past.peak):
            return
        before, after = (
            merged(
                mask_by_origin(origin, value, self._is_secret),
                mask_by_origin(past, value, self._was_computed),
            )
            for value in (change.before, change.after)
        )
        change.before_sensitive = merged(change.before_sensitive, before)
        change.after_sensitive = merged(change.after_sensitive, after)

    def _learn(self, address: str, origin: Origin, values: list[Json], *, is_stored: bool) -> None:
        keys = (address[start - 1 : end + 1] for start, end in self._keys.secret_keys(address))
        computed = set(map(_key_text, keys))
        for value in values if origin.peak else ():
            computed |= self._computed(origin, value)
        if computed:
            self.scrubber.add(computed, without=self._plain)
            self._stored |= computed if is_stored else set()

    def _learn_stored(self, instances: list[Instance], outputs: dict[str, Json]) -> None:
        instances += ((f"output.{name}", value) for name, value in outputs.items())
        self._follow(instances)
        for address, values in instances:
            origin = PLAIN if _is_data(address) else self._origin(address)
            self._learn(address, origin, [values], is_stored=True)
        for name, value in outputs.items():
            self._note_output(f"output.{name}", ValueChange(("no-op",), after=value))

    def _note_output(self, address: str, change: ValueChange) -> None:
        origin, name = self._origin(address), address.removeprefix("output.")
        if change.actions == ("no-op",):
            self._outputs[name] = bool(mask_by_origin(origin, change.after, self._is_secret))
        elif origin.peak >= Secrecy.COMPUTED:
            # Readers can see the new state before the apply has ended.
            self._outputs[name] = True

    def _teach_addresses(self) -> None:
        keys = self.program.keys
        self._keys.with_secret_keys = self._gone_with_keys | {
            block for block, origin in keys.items() if origin.peak >= Secrecy.COMPUTED
        }
        self._keys.written_keys = {text for each in keys.values() for text in each.literals}
        self.scrubber.know_addresses(
            self.program.names,
            with_secret_keys=self._keys.with_secret_keys,
            written_keys=self._keys.written_keys,
        )

    def _hide_check_messages(self, plan: Plan) -> None:
        for check in plan.checks or () if self.program.quotes.in_messages else ():
            for each in (check, *(check.instances or ())):
                each.problems = None


def _is_data(address: str) -> bool:
    return without_keys(address).split(".")[-3:-2] == ["data"]


def _key_text(quoted: str) -> str:
    try:
        return str(json.loads(quoted))
    except ValueError:
        return quoted[1:-1]
