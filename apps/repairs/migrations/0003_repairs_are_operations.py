"""Each repair becomes a state operation with the same values, so its digest stays the same."""

from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.state import StateApps

SAME = ("format", "run_id", "job_id", "lock_id", "has_rescued_state", "lineage")


def into_operations(apps: StateApps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    operation = apps.get_model("repairs.StateOperation")
    rows = apps.get_model("repairs.Repair").objects.values(
        *SAME, kind=models.F("operation"), serial_before=models.F("serial")
    )
    operation.objects.bulk_create(operation(**row) for row in rows)
    # PostgreSQL alters no table whose constraints are still to be checked.
    schema_editor.connection.check_constraints()


class Migration(migrations.Migration):
    dependencies = [("repairs", "0002_state_operations")]

    operations = [
        migrations.AddField(
            model_name="stateoperation",
            name="has_rescued_state",
            field=models.BooleanField(default=False),
        ),
        migrations.AlterField(
            model_name="stateoperation",
            name="kind",
            field=models.CharField(
                choices=[
                    ("import", "Import a resource"),
                    ("mv", "Move an address"),
                    ("rm", "Remove from the state"),
                    ("replace_provider", "Replace a provider"),
                    ("restore", "Restore a version"),
                    ("push_rescued", "Push the rescued state"),
                    ("adopt_file", "Adopt a state file"),
                    ("adopt_remote", "Adopt the remote backend's state"),
                    ("force_unlock", "Force-unlock"),
                    ("release_lock", "Release the lock"),
                    ("restore_rescued", "Restore the rescued state"),
                    ("set_aside_rescued", "Set the rescued state aside"),
                    ("confirm_state", "Confirm the state"),
                ],
                max_length=20,
            ),
        ),
        migrations.RunPython(into_operations, migrations.RunPython.noop),
        migrations.DeleteModel(name="Repair"),
    ]
