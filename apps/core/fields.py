"""Model fields that are encrypted in the database."""

from django.db import models

from apps.core import keys


class EncryptedTextField(models.TextField[str, str]):
    def get_prep_value(self, value: str) -> str:
        return keys.wrap(value.encode()) if value else ""

    def from_db_value(self, value: str | None, expression: object, connection: object) -> str:
        return keys.unwrap(value).decode() if value else ""
