"""Many waiting plans of one commit, on stacks that are set up as a team's are."""

from apps.core.actor import SERVER_SHELL
from apps.stacks.models import Variable
from apps.stacks.services.variable_sets import variable_set_create
from iacportal.tf.policy.findings import Finding
from tests.support.fleets import make_stacks
from tests.support.runs import change, planning, waiting
from tests.support.states import output, state_file, store_state

RISK = Finding("stateful-delete", "review", "", "Data is lost.")


def fleet_of_plans(cast, repository, count, *, upstreams):
    """Each has ten variables, half of them from a set, two upstreams and a finding to review."""
    shared = variable_set_create(actor=SERVER_SHELL, environment=cast.prod, name="cloud")
    _give_variables("shared", variable_set=shared)
    bases = make_stacks(cast.prod, repository, " ".join(f"base-{n}" for n in range(upstreams)))
    for base in bases:
        outputs = {f"subnet_{n}": output(f"subnet-{base}-{n}") for n in range(10)}
        store_state(planning(cast, base).run, state_file(outputs=outputs))
    resize = change("aws_instance.web", "update", {"size": "small"}, {"size": "large"})
    plans = []
    for n in range(count):
        (stack,) = make_stacks(cast.prod, repository, f"app-{n:03}")
        _give_variables("own", stack=stack)
        stack.upstreams.add(bases[0], bases[1 + n % (upstreams - 1)])
        plans.append(waiting(cast, stack, [resize], findings=[RISK]))
    return plans


def _give_variables(prefix, **owner):
    plain = [Variable(name=f"{prefix}_{n}", value=f"value {n}", **owner) for n in range(4)]
    secret = Variable(kind="env", name=f"{prefix}_key", value="made-up", secret=True, **owner)
    Variable.objects.bulk_create([*plain, secret])
