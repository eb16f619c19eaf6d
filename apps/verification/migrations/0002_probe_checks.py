import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0011_commands_and_engine_reason"),
        ("stacks", "0009_variable_set_tag"),
        ("verification", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="ProbeCheck",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("format", models.PositiveSmallIntegerField(default=1)),
                ("content", models.JSONField()),
                (
                    "run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="runs.run"
                    ),
                ),
                (
                    "stack",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="probe_checks",
                        to="stacks.stack",
                    ),
                ),
            ],
            options={
                "ordering": ["-pk"],
            },
        ),
    ]
