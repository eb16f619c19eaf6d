from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("plans", "0002_generated_config")]

    operations = [
        # Plans that exist already keep their bundles.
        migrations.AddField("sealedplan", "is_disposable", models.BooleanField(default=False)),
        migrations.AlterField("sealedplan", "is_disposable", models.BooleanField(default=True)),
    ]
