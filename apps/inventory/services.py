from collections.abc import Collection

import msgspec
from django.db import transaction
from django.db.models import Exists

from apps.inventory.models import Inventory, Output, Resource
from apps.stacks.masking import memory_of
from apps.stacks.models import Stack
from apps.stacks.services.stacks import stack_hold
from iacportal.tf.formats import jsontext
from iacportal.tf.formats.state import State, StoredInstance
from iacportal.tf.masking.secrets import Scrubber, learn_state


def inventory_is_from(stack: Stack, *, lineage: str, serial: int) -> bool:
    current = Inventory.objects.filter(stack=stack, is_outdated=False)
    # Outputs that were read before their types were kept.
    untyped = Output.objects.filter(stack=stack, sensitive=False, type_json="")
    return current.filter(~Exists(untyped), lineage=lineage, serial=serial).exists()


def inventory_replace(*, stack: Stack, state: State, scrubber: Scrubber) -> None:
    """`scrubber` must know the state's secrets: IDs and outputs can hold unmarked copies."""
    memory = memory_of(stack)
    memory.teach(scrubber)
    learn_state(scrubber, state)
    hidden = memory.outputs | {name for name, each in state.outputs.items() if each.sensitive}

    def shown(text: str) -> str:
        return scrubber.text(text).replace("\0", "")

    resources = [
        Resource(
            stack=stack,
            address=shown(instance.address),
            mode=instance.mode,
            type=instance.type,
            provider=instance.provider,
            provider_id=shown(instance.id or ""),
            status=instance.status,
            arn=shown(_arn(stored)),
        )
        for resource in state.resources
        for instance, stored in zip(resource.described_instances(), resource.instances, strict=True)
    ]
    outputs = [
        Output(
            stack=stack,
            name=name,
            sensitive=name in hidden,
            value_json="" if name in hidden else _json(scrubber.value(output.value)),
            # An object's type has its keys.
            type_json="" if name in hidden else _json(scrubber.value(output.type)),
        )
        for name, output in state.outputs.items()
    ]
    count = sum(resource.mode == "managed" for resource in resources)
    with transaction.atomic():
        stack_hold(stack.pk)
        stack.resources.all().delete()
        stack.outputs.all().delete()
        Resource.objects.bulk_create(resources, batch_size=1000)
        Output.objects.bulk_create(outputs, batch_size=1000)
        Inventory.objects.update_or_create(
            stack=stack,
            defaults={
                "lineage": state.lineage,
                "serial": state.serial,
                "resource_count": count,
                "is_outdated": False,
            },
        )


@transaction.atomic
def inventory_remask(*, stack: Stack, scrubber: Scrubber, hidden_outputs: Collection[str]) -> None:
    """It only hides more. To show more takes a job, which knows what providers mark."""
    stack_hold(stack.pk)
    for resource in stack.resources.all():
        stored = {name: getattr(resource, name) for name in ("address", "provider_id", "arn")}
        if (shown := {name: scrubber.text(text) for name, text in stored.items()}) != stored:
            stack.resources.filter(pk=resource.pk).update(**shown)
    stack.outputs.filter(name__in=hidden_outputs).update(
        sensitive=True, value_json="", type_json=""
    )
    for output in stack.outputs.filter(sensitive=False):
        for column in ("value_json", "type_json"):
            value = jsontext.decode_any(getattr(output, column).encode() or b"null")
            if (scrubbed := scrubber.value(value)) != value:
                stack.outputs.filter(pk=output.pk).update(**{column: _json(scrubbed)})
    Inventory.objects.filter(stack=stack).update(is_outdated=True)


def _arn(stored: StoredInstance) -> str:
    arn = (stored.attributes or stored.attributes_flat or {}).get("arn")
    return arn if isinstance(arn, str) else ""


def _json(value: object) -> str:
    return msgspec.json.format(jsontext.encode(value)).decode()
