"""Nothing says which token asked for an earlier run, so the makers of each that could have count.

Runs that are already approved stay so.
"""

from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.state import StateApps


def bar_makers(apps: StateApps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    Run, ApiToken = apps.get_model("runs", "Run"), apps.get_model("accounts", "ApiToken")
    unapproved = ("queued", "planning", "needs_approval")
    for run in Run.objects.filter(status__in=unapproved, requester__is_service=True):
        tokens = ApiToken.objects.filter(user=run.requester_id, created_at__lte=run.created_at)
        for token in tokens.exclude(revoked_at__lt=run.created_at):
            run.co_requesters.add(*token.makers.all())
    # A restore goes on to alter tables in this transaction, which pending checks would prevent.
    schema_editor.connection.check_constraints()


class Migration(migrations.Migration):
    dependencies = [("runs", "0006_co_requesters"), ("accounts", "0004_makers_and_leavers")]

    operations = [migrations.RunPython(bar_makers, migrations.RunPython.noop)]
