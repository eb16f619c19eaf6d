"""Release 0.1.0 made allauth's tables where single sign-on was on, and never wrote to them."""

from django.db import migrations

# Each comes before the tables that it refers to.
TABLES = (
    "socialaccount_socialtoken",
    "socialaccount_socialaccount",
    "socialaccount_socialapp",
    "account_emailconfirmation",
    "account_emailaddress",
)


class Migration(migrations.Migration):
    dependencies = [("signon", "0002_former_identities")]

    operations = [
        migrations.RunSQL(
            [
                *(f"DROP TABLE IF EXISTS {table}" for table in TABLES),
                "DELETE FROM django_migrations WHERE app IN ('account', 'socialaccount')",
            ],
            migrations.RunSQL.noop,
        )
    ]
