"""Finds who made each service account's token, and ends what earlier leavers still had."""

import json
import secrets

from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.state import StateApps
from django.db.models import Q
from django.utils import timezone


def find_makers(apps: StateApps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    ApiToken, User = apps.get_model("accounts", "ApiToken"), apps.get_model("accounts", "User")
    made = apps.get_model("audit", "Event").objects.filter(action="token.created")
    # Oldest first, so that a parent has its makers before it passes them on.
    for token in ApiToken.objects.filter(user__is_service=True).order_by("pk"):
        if parent := token.parent:
            makers = {parent.user_id, *parent.makers.values_list("pk", flat=True)}
        else:
            # Its event came right after it. The account may have been renamed since.
            events = made.filter(time__gte=token.created_at).order_by("sequence")[:20]
            named = [each for each in events if json.loads(each.details_json)["name"] == token.name]
            makers = {each.actor_user_id for each in named[:1] if each.actor_user_id}
        token.makers.set(User.objects.filter(pk__in=makers - {token.user_id}))


def end_leavers(apps: StateApps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    ApiToken, User = apps.get_model("accounts", "ApiToken"), apps.get_model("accounts", "User")
    leavers = User.objects.filter(is_active=False)
    leavers.update(session_epoch=1, link_key=secrets.token_hex(16))
    theirs = Q(user__in=leavers) | Q(parent__user__in=leavers)
    ApiToken.objects.filter(theirs, revoked_at=None).update(revoked_at=timezone.now())
    # A restore goes on to alter tables in this transaction, which pending checks would prevent.
    schema_editor.connection.check_constraints()


class Migration(migrations.Migration):
    dependencies = [("accounts", "0003_openings_and_token_makers"), ("audit", "0003_followers")]

    operations = [
        migrations.RunPython(find_makers, migrations.RunPython.noop),
        migrations.RunPython(end_leavers, migrations.RunPython.noop),
    ]
