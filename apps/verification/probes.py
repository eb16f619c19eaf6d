"""A stack's boundary probes: changing them, and filling in their outputs."""

from collections.abc import Mapping
from functools import partial
from ipaddress import ip_address

import msgspec
from django.conf import settings
from django.db import transaction
from django.forms.models import model_to_dict

from apps.accounts.models import Role
from apps.audit.services import changes_between
from apps.core import keys
from apps.core.actor import Actor
from apps.core.errors import Invalid, NotFound, validate
from apps.stacks.models import Stack
from apps.stacks.services.stacks import stack_lock_as, stack_record
from apps.verification.models import Probe
from apps.verification.selectors import probes_of
from iacportal.probes.addresses import literal_address, require_allowed
from iacportal.probes.checks import Spec
from iacportal.probes.errors import Refused
from iacportal.probes.targets import OUTPUT, parse_target, with_examples, with_outputs
from iacportal.tf.masking.scrubber import HIDDEN

_ONLY_FOR = {
    "expect_status": Probe.Kind.HTTP,
    "expect_text": Probe.Kind.HTTP,
    "verify_tls": Probe.Kind.HTTP,
    "expect_address": Probe.Kind.DNS,
}
DEFINING = ("kind", "target", *_ONLY_FOR)


def probe_get(stack: Stack, probe_id: int) -> Probe:
    if (probe := Probe.objects.filter(stack=stack, pk=probe_id).first()) is None:
        raise NotFound(f"{stack} has no probe {probe_id}.")
    return probe


def settings_of(probe: Probe) -> dict[str, object]:
    return model_to_dict(probe, exclude=["id", "stack"])


def fields_foreign_to(kind: str) -> list[str]:
    return [name for name, owner in _ONLY_FOR.items() if owner != kind]


@transaction.atomic
def probe_save(
    *, actor: Actor, stack: Stack, values: Mapping[str, object], probe_id: int | None = None
) -> Probe:
    """Adds a probe, or replaces one. What `values` leaves out gets its default."""
    stack = stack_lock_as(actor=actor, role=Role.ADMIN, stack=stack)
    probe = Probe(stack=stack) if probe_id is None else probe_get(stack, probe_id)
    before = settings_of(probe) if probe.pk else {}
    for name, value in {**settings_of(Probe()), **values}.items():
        setattr(probe, name, value)
    probe.name, probe.target = probe.name.strip(), probe.target.strip()
    _require_room(probe)
    validate(probe)
    _require_sound(probe)
    probe.save()
    details = {"name": probe.name, "changes": changes_between(before, settings_of(probe))}
    action = "probe.changed" if before else "probe.added"
    stack_record(actor=actor, action=action, stack=stack, details=details)
    return probe


@transaction.atomic
def probe_delete(*, actor: Actor, stack: Stack, probe_id: int) -> Probe:
    stack = stack_lock_as(actor=actor, role=Role.ADMIN, stack=stack)
    probe = probe_get(stack, probe_id)
    probe.delete()
    stack_record(actor=actor, action="probe.deleted", stack=stack, details=settings_of(probe))
    return probe


def uses_outputs(probe: Probe) -> bool:
    return any(map(OUTPUT.search, (probe.target, probe.expect_address)))


def spec_of(probe: Probe) -> Spec:
    """With the stack's outputs as the inventory has them. Raises `Refused` if they do not fit."""
    value_of = partial(_output_text, probe.stack)
    spec = Spec(
        kind=probe.kind,
        target=with_outputs(probe.target, value_of),
        expect_status=probe.expect_status,
        expect_text=probe.expect_text,
        verify_tls=probe.verify_tls,
        expect_address=with_outputs(probe.expect_address, value_of),
        retries=probe.retries,
        pause_seconds=probe.pause_seconds,
        deadline_seconds=probe.deadline_seconds,
        allow_loopback=settings.PROBE_LOOPBACK,
    )
    parse_target(spec.kind, spec.target)
    _require_address(spec.expect_address)
    return spec


def spec_or_refusal(probe: Probe) -> Spec | str:
    try:
        return spec_of(probe)
    except Refused as refusal:
        return str(refusal)


def fingerprint_of(probe: Probe, spec: Spec | str) -> str:
    """Of what it asks and expects. Its name and its patience do not change what a result means."""
    asked = probe if isinstance(spec, str) else spec
    return keys.sha256(keys.canonical_json([getattr(asked, name) for name in DEFINING]))


def _require_room(probe: Probe) -> None:
    if not probe.name or not probe.name.isprintable():
        raise Invalid("Give the probe a name of one line.", field="name")
    others = [each.name for each in probes_of(probe.stack) if each != probe]
    if probe.name in others:
        raise Invalid("The stack has a probe of this name. Choose another.", field="name")
    if len(others) >= Probe.MAX_PER_STACK:
        raise Invalid(f"A stack has at most {Probe.MAX_PER_STACK} probes. Delete one first.")


def _require_sound(probe: Probe) -> None:
    for name in fields_foreign_to(probe.kind):
        if getattr(probe, name) != getattr(Probe(), name):
            raise Invalid(f"`{name}` is for {_ONLY_FOR[name].label} probes only.", field=name)
    for field, check in (("target", _check_target), ("expect_address", _check_expected_address)):
        try:
            check(probe)
            _require_no_sensitive_output(probe.stack, getattr(probe, field))
        except Refused as refusal:
            raise Invalid(str(refusal), field=field) from None


def _check_target(probe: Probe) -> None:
    endpoint = parse_target(probe.kind, with_examples(probe.kind, probe.target))
    if address := literal_address(endpoint.host):
        require_allowed(address, allow_loopback=settings.PROBE_LOOPBACK)


def _check_expected_address(probe: Probe) -> None:
    if not OUTPUT.fullmatch(probe.expect_address):
        _require_address(probe.expect_address)


def _require_address(text: str) -> None:
    try:
        if text:
            ip_address(text)
    except ValueError:
        raise Refused("The expected address must be one IP address, such as 10.0.4.7.") from None


def _require_no_sensitive_output(stack: Stack, text: str) -> None:
    """One that is missing passes, as the next apply may bring it."""
    if output := stack.outputs.filter(name__in=OUTPUT.findall(text), sensitive=True).first():
        raise _sensitive(output.name)


def _output_text(stack: Stack, name: str) -> str:
    if (output := stack.outputs.filter(name=name).first()) is None:
        raise Refused(f"The stack has no output named {name}. Add it, or correct the probe.")
    if output.sensitive or HIDDEN in output.value_json:
        raise _sensitive(name)
    value = msgspec.json.decode(output.value_json)
    if type(value) not in (str, int):
        raise Refused(f"The output {name} is not a string or a whole number. Add one that is.")
    if value == "":
        raise Refused(f"The output {name} is empty.")
    return str(value)


def _sensitive(name: str) -> Refused:
    return Refused(
        f"The output {name} is sensitive or holds a secret, so a probe cannot use it. "
        "Add an output without the secret."
    )
