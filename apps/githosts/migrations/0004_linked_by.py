from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("githosts", "0003_push_by_account"),
    ]

    operations = [
        migrations.AddField(
            model_name="hostaccount",
            name="linked_by",
            field=models.JSONField(blank=True, default=list),
        ),
    ]
