"""Everything that a check may look at."""

from iacportal.tf.doctor.facts import Facts
from iacportal.tf.doctor.inventory import backend_in_use
from iacportal.tf.doctor.providers import read_providers
from iacportal.tf.doctor.tree import Tree


class Case:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.tree = Tree(facts)
        self.providers = read_providers(facts, self.tree)
        self.backend = backend_in_use(facts, self.tree)
