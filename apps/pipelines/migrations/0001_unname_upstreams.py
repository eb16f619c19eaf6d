"""A dependent stack's runs named the upstream to people who had no role on it."""

import re

from django.apps.registry import Apps
from django.db import migrations

_NAMING = re.compile(r"\AThe outputs of [a-z0-9_-]+ (changed in run \d+\.)\Z")


def unname_upstreams(apps: Apps, schema_editor: object) -> None:
    runs = apps.get_model("runs", "Run").objects
    for pk, reason in runs.filter(reason__startswith="The outputs of ").values_list("pk", "reason"):
        runs.filter(pk=pk).update(
            reason=_NAMING.sub(r"The outputs of an upstream stack \1", reason)
        )


class Migration(migrations.Migration):
    dependencies = [("runs", "0001_initial")]

    operations = [migrations.RunPython(unname_upstreams, migrations.RunPython.noop)]
