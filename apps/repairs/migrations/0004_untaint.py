from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("repairs", "0003_repairs_are_operations"),
    ]

    operations = [
        migrations.AlterField(
            model_name="stateoperation",
            name="kind",
            field=models.CharField(
                choices=[
                    ("import", "Import a resource"),
                    ("mv", "Move an address"),
                    ("rm", "Remove from the state"),
                    ("untaint", "Untaint a resource"),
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
    ]
