"""An exemption kept the name that its Rego set had when it was granted."""

import json

from django.apps.registry import Apps
from django.db import migrations


def follow_renames(apps: Apps, schema_editor: object) -> None:
    events = apps.get_model("audit", "Event").objects.order_by("sequence")
    exemptions = apps.get_model("policies", "Exemption").objects
    for event in events.filter(action="rego_set.changed"):
        try:
            name = json.loads(event.details_json)["name"]
            before, after = name["before"], name["after"]
        except (ValueError, KeyError, TypeError):
            continue
        granted = exemptions.filter(rule=f"rego:{before}", created_at__lte=event.time)
        granted.update(rule=f"rego:{after}")


class Migration(migrations.Migration):
    dependencies = [("policies", "0002_freezes_and_emergencies"), ("audit", "0001_initial")]

    operations = [migrations.RunPython(follow_renames, migrations.RunPython.noop)]
