from django.apps.registry import Apps
from django.db import migrations


def flag_stacks(apps: Apps, schema_editor: object) -> None:
    """Their stored diffs may show what is computed from a secret. The scheduler hides it."""
    records = apps.get_model("stacks", "MaskingRecord")
    stacks = apps.get_model("stacks", "Stack").objects.filter(masking_record=None)
    records.objects.bulk_create(
        records(stack_id=pk, is_behind=True) for pk in stacks.values_list("pk", flat=True)
    )


class Migration(migrations.Migration):
    dependencies = [
        ("plans", "0003_sealedplan_is_disposable"),
        ("stacks", "0004_rotation_and_masking"),
    ]

    operations = [migrations.RunPython(flag_stacks, migrations.RunPython.noop)]
