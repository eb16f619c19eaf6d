from django.apps.registry import Apps
from django.db import migrations


def copy_from_reports(apps: Apps, schema_editor: object) -> None:
    """So that a paste knows the code's `sensitive` before the stack's next run."""
    inputs = apps.get_model("stacks", "SensitiveInputs").objects
    reports = apps.get_model("doctor", "Health").objects.values_list("stack", "inventory")
    for stack_id, inventory in reports:
        if declared := (inventory or {}).get("variables"):
            names = sorted(each["name"] for each in declared if each.get("sensitive"))
            inputs.get_or_create(stack_id=stack_id, defaults={"names": names})


class Migration(migrations.Migration):
    dependencies = [("stacks", "0004_rotation_and_masking"), ("doctor", "0001_initial")]

    operations = [migrations.RunPython(copy_from_reports, migrations.RunPython.noop)]
