from django.core.validators import RegexValidator
from django.db import models

from apps.stacks.models import GitCredential, Stack


class ModuleCredential(GitCredential):
    """Access to one host of private modules or providers. A job has it only during `init`."""

    stack = models.ForeignKey(Stack, models.CASCADE, related_name="module_credentials")
    host = models.CharField(
        max_length=255,
        validators=[
            RegexValidator(
                r"\A[a-z0-9][a-z0-9.-]*(:\d{1,5})?\Z",
                "Give the host's name alone, like git.example.com or git.example.com:8443.",
            )
        ],
    )

    class Meta:
        ordering = ["host"]
        constraints = [
            models.UniqueConstraint(fields=["stack", "host"], name="one_credential_per_host")
        ]

    def __str__(self) -> str:
        return self.host
