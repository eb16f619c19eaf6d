import django.db.models.deletion
from django.db import migrations, models

import apps.core.fields


class Migration(migrations.Migration):
    dependencies = [
        ("drift", "0001_initial"),
        ("runs", "0011_commands_and_engine_reason"),
        ("stacks", "0009_variable_set_tag"),
    ]

    operations = [
        migrations.AddField(
            model_name="checkresult",
            name="failed_assertions",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AlterField(
            model_name="checkresult",
            name="outcome",
            field=models.CharField(
                choices=[
                    ("in_sync", "In sync"),
                    ("informational", "Informational"),
                    ("drifted", "Drifted"),
                    ("unapplied", "Merged, not applied"),
                    ("assertion_failed", "Assertion failed"),
                ],
                max_length=20,
            ),
        ),
        migrations.AlterField(
            model_name="incident",
            name="resolution",
            field=models.CharField(
                blank=True,
                choices=[
                    ("clean", "A check no longer found it"),
                    ("ignored", "Ignore rules cover all of it"),
                    ("not_kept", "It was no drift: no job keeps this file"),
                    ("own_resource", "It was no drift: the stack's own attachment or rule did it"),
                ],
                max_length=20,
            ),
        ),
        migrations.AlterField(
            model_name="watch",
            name="outcome",
            field=models.CharField(
                blank=True,
                choices=[
                    ("in_sync", "In sync"),
                    ("informational", "Informational"),
                    ("drifted", "Drifted"),
                    ("unapplied", "Merged, not applied"),
                    ("assertion_failed", "Assertion failed"),
                ],
                max_length=20,
            ),
        ),
        migrations.CreateModel(
            name="HandEditRecord",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("format", models.PositiveSmallIntegerField(default=1)),
                ("edits_json", apps.core.fields.EncryptedTextField()),
                (
                    "run",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="runs.run",
                    ),
                ),
                (
                    "stack",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="stacks.stack",
                    ),
                ),
            ],
        ),
    ]
