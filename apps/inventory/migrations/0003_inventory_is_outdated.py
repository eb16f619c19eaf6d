from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("inventory", "0002_resource_search")]

    operations = [
        migrations.AddField(
            "inventory", "is_outdated", models.BooleanField(default=False, db_default=False)
        )
    ]
