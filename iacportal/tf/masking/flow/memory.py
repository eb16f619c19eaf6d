"""What outlasts the code: a state keeps a computed value after its expression is gone."""

from collections.abc import Iterable, Mapping, Set
from itertools import accumulate

from msgspec import Struct

from iacportal.tf.masking.flow.origins import PLAIN, Origin, union
from iacportal.tf.masking.scrubber import Scrubber
from iacportal.tf.masking.secret_parts import parts_of

FORMAT_VERSION = 1
MAX_CHARACTERS = 4_000_000


class Memory(Struct):
    """It holds secrets: store it encrypted."""

    format: int = FORMAT_VERSION
    # Wherever the code has ever put a secret variable, or something computed from one.
    places: dict[str, Origin] = {}
    with_secret_keys: set[str] = set()
    # The computed values themselves, the most recently seen first.
    values: list[str] = []
    # Those of their parts that are no secret, such as the lines of a template.
    plain: set[str] = set()
    # The outputs whose values in the state are computed from a secret.
    outputs: set[str] = set()
    # Literals that the code uses openly, though they also stand inside something sensitive.
    excused: set[str] = set()
    written_keys: set[str] = set()
    # A variable is no longer secret, so places and values have to be worked out afresh.
    is_outdated: bool = False
    # A variable has become secret, and no job has followed it through the code since.
    awaits_code: bool = False

    def teach(self, scrubber: Scrubber) -> None:
        scrubber.add(self.values, without=self.plain)
        scrubber.excuse(self.excused)
        scrubber.know_addresses(
            (), with_secret_keys=self.with_secret_keys, written_keys=self.written_keys
        )

    def add_places(self, places: Mapping[str, Origin]) -> None:
        for address, origin in places.items():
            if origin.peak:
                self.places[address] = union(
                    [self.places.get(address, PLAIN), origin.secret_part()]
                )

    def add_values(self, values: Iterable[str], plain: Set[str] = frozenset()) -> None:
        values = set(values)
        parts = (part for value in values for _, part in parts_of(value))
        self.plain |= {part for part in parts if part in plain}
        ordered = list(dict.fromkeys([*sorted(values), *self.values]))
        sizes = accumulate(map(len, ordered))
        self.values = [v for v, size in zip(ordered, sizes, strict=True) if size <= MAX_CHARACTERS]

    def absorb(self, other: "Memory", *, with_outputs: bool = True) -> None:
        self.add_places(other.places)
        self.add_values(other.values, other.plain)
        self.with_secret_keys |= other.with_secret_keys
        self.written_keys |= other.written_keys
        if with_outputs:
            self.outputs |= other.outputs

    def forget_secrets(self, *, keep_outputs: bool) -> None:
        self.places, self.values, self.plain, self.with_secret_keys = {}, [], set(), set()
        self.outputs = self.outputs if keep_outputs else set()
        self.is_outdated = False
