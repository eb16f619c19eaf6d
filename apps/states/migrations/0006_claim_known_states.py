from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def claim_known_states(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    database = schema_editor.connection.alias
    runs = apps.get_model("runs", "Run").objects.using(database).exclude(kind="preview")
    claims = apps.get_model("states", "StateClaim").objects.using(database)
    for stack in apps.get_model("stacks", "Stack").objects.using(database):
        seen = runs.filter(stack=stack).exclude(state_address="").order_by("pk")
        address = seen.values_list("state_address", flat=True).last()
        if address and not address.startswith("portal://"):
            since = seen.filter(state_address=address).earliest("pk").created_at
            claims.create(stack=stack, address=address, since=since)


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0005_index_disorderly_applies"),
        ("states", "0005_state_claims"),
    ]

    operations = [migrations.RunPython(claim_known_states, migrations.RunPython.noop)]
