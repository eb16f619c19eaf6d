"""`tfops state` and `tfops plan --state`: what a state holds, without any of its values."""

from collections.abc import Iterator

from click import style
from msgspec import Struct, structs

from iacportal.tf.formats.documents import STATE, wrong_document
from iacportal.tf.formats.plan import INSTANCE_KEY
from iacportal.tf.formats.state import STATE_FORMAT, State, parse_state
from iacportal.tf.masking.secrets import Scrubber, state_secrets
from iacportal.tf.review.wording import visible
from iacportal.tfops.engine import open_engine
from iacportal.tfops.files import read_input
from iacportal.tfops.flags import Flags
from iacportal.tfops.outcome import Reply
from iacportal.tfops.reading import pull_state

STATE_HINT = "Give --state a state file, or - for standard input."

_READY = "ready"
_MODES = ("managed", "data", "ephemeral")


class Resource(Struct):
    address: str
    mode: str
    type: str
    name: str
    module: str
    provider: str
    instance_count: int
    instance_addresses: list[str]
    statuses: list[str]  # One for each instance.


class Summary(Struct):
    serial: int
    lineage: str
    terraform_version: str
    resource_count: int
    managed_resources: int
    data_resources: int
    modules: list[str]
    providers: list[str]
    tainted: list[str]
    outputs: list[str]


def run_state(flags: Flags) -> Reply:
    if flags.state is not None:
        state, scrubber = parse_state(read_input(flags.state, STATE_HINT)), Scrubber()
    else:
        with open_engine(flags.stopper, "state") as engine:
            state = pull_state(engine) or State(STATE_FORMAT, serial=0, lineage="")
            scrubber = engine.scrubber
    resources = _resources(state, scrubber)
    keys = {"resource_count": len(resources), "resources": resources}
    return Reply(keys, lambda: "\n".join(_listing(resources)))


def run_state_summary(source: str) -> Reply:
    state = parse_state(read_input(source, STATE_HINT))
    resources = _resources(state, Scrubber())
    summary = Summary(
        serial=state.serial,
        lineage=state.lineage,
        terraform_version=state.engine_version,
        resource_count=len(resources),
        managed_resources=sum(each.mode == "managed" for each in resources),
        data_resources=sum(each.mode == "data" for each in resources),
        modules=sorted({each.module for each in resources} - {""}),
        providers=sorted({each.provider for each in resources} - {""}),
        tainted=[address for address, status in _instances(resources) if status == "tainted"],
        outputs=sorted(state.outputs),
    )
    keys = {"source": "state", "refresh": False, "plan": summary}
    return Reply(keys, lambda: "\n".join(_summary_lines(summary)))


def _resources(state: State, scrubber: Scrubber) -> list[Resource]:
    if any(each.mode not in _MODES for each in state.resources):
        raise wrong_document("a state with a resource whose `mode` no engine writes", STATE)
    scrubber.add(state_secrets(state))

    def shown(address: str) -> str:
        # Only keys come from values. A name that happens to equal a secret is just a name.
        return INSTANCE_KEY.sub(lambda key: scrubber.text(key[0]), address)

    resources = []
    for stored in state.resources:
        instances = stored.described_instances()
        resources.append(
            Resource(
                address=shown(stored.address),
                mode=stored.mode,
                type=stored.type,
                name=stored.name,
                module=shown(stored.module),
                provider=stored.provider_source,
                instance_count=len(instances),
                instance_addresses=[shown(each.address) for each in instances],
                statuses=[each.status or _READY for each in instances],
            )
        )
    return resources


def _instances(resources: list[Resource]) -> Iterator[tuple[str, str]]:
    for resource in resources:
        yield from zip(resource.instance_addresses, resource.statuses, strict=True)


def _listing(resources: list[Resource]) -> Iterator[str]:
    count = sum(each.instance_count for each in resources)
    yield style(f"Resources: {len(resources):,}. Instances: {count:,}.", bold=True)
    for address, status in _instances(resources):
        mark = "" if status == _READY else style(f" ({visible(status)})", fg="yellow")
        yield f"  {visible(address)}{mark}"


def _summary_lines(summary: Summary) -> Iterator[str]:
    yield style(
        "A summary of the state. Nothing was refreshed, and it cannot be applied.", bold=True
    )
    for name, value in structs.asdict(summary).items():
        text = visible(", ".join(value) if isinstance(value, list) else str(value)) or "none"
        colour = "yellow" if name == "tainted" and value else None
        yield f"  {name.replace('_', ' ').capitalize():<19}{style(text, fg=colour)}"
