from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("governance", "0002_rollup_checksum")]

    operations = [migrations.RemoveField(model_name="rollup", name="checksum")]
