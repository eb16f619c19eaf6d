import msgspec
from django.db import transaction

from apps.inventory.models import Inventory, Output, Resource
from apps.stacks.models import Stack
from apps.stacks.services.stacks import stack_lock
from iacportal.tf import jsontext
from iacportal.tf.secrets import Scrubber
from iacportal.tf.state import State, StoredInstance


def inventory_is_from(stack: Stack, *, lineage: str, serial: int) -> bool:
    return Inventory.objects.filter(stack=stack, lineage=lineage, serial=serial).exists()


def inventory_replace(*, stack: Stack, state: State, scrubber: Scrubber) -> None:
    """`scrubber` must know the state's secrets: IDs and outputs can hold unmarked copies."""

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
            sensitive=output.sensitive,
            value_json="" if output.sensitive else _json(scrubber.value(output.value)),
        )
        for name, output in state.outputs.items()
    ]
    count = sum(resource.mode == "managed" for resource in resources)
    with transaction.atomic():
        stack_lock(stack.pk)
        stack.resources.all().delete()
        stack.outputs.all().delete()
        Resource.objects.bulk_create(resources, batch_size=1000)
        Output.objects.bulk_create(outputs, batch_size=1000)
        Inventory.objects.update_or_create(
            stack=stack,
            defaults={"lineage": state.lineage, "serial": state.serial, "resource_count": count},
        )


def _arn(stored: StoredInstance) -> str:
    arn = (stored.attributes or stored.attributes_flat or {}).get("arn")
    return arn if isinstance(arn, str) else ""


def _json(value: object) -> str:
    return msgspec.json.format(jsontext.encode(value)).decode()
