from django.db import migrations, models

import apps.runs.kinds


class Migration(migrations.Migration):
    dependencies = [("runs", "0007_co_requesters_of_waiting_runs")]

    operations = [
        migrations.AlterField(
            model_name="run",
            name="kind",
            field=models.CharField(
                choices=apps.runs.kinds.kind_choices, default="plan", max_length=10
            ),
        ),
    ]
