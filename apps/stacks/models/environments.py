from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.db.models import Q

from iacportal.pools import DEFAULT_POOL

slug_validator = RegexValidator(
    r"\A[a-z0-9][a-z0-9_-]*\Z",
    "Use lowercase letters, digits, hyphens and underscores, and start with a letter or digit.",
)


class Environment(models.Model):
    slug = models.CharField("name", max_length=40, unique=True, validators=[slug_validator])
    required_approvals = models.PositiveSmallIntegerField(
        default=2,
        validators=[MinValueValidator(1), MaxValueValidator(10)],
        help_text="Different people, not counting the requester.",
    )
    plan_lifetime_hours = models.PositiveIntegerField(
        default=72,
        validators=[MinValueValidator(1), MaxValueValidator(24 * 30)],
        help_text="An older plan is stale and must be made again.",
    )
    is_production = models.BooleanField(
        "production", default=False, help_text="Stands out wherever someone approves or applies."
    )
    apply_when_approved = models.BooleanField(default=False, db_default=False)
    worker_pool = models.CharField(
        max_length=40, default=DEFAULT_POOL, db_default=DEFAULT_POOL, validators=[slug_validator]
    )
    # An empty list allows everything. No plan's fingerprint holds these: each job obeys them anew.
    allowed_hosts = models.JSONField(default=list, db_default=[], blank=True)
    hosts_report_only = models.BooleanField(default=False, db_default=False)
    allowed_providers = models.JSONField(default=list, db_default=[], blank=True)
    allowed_modules = models.JSONField(default=list, db_default=[], blank=True)
    refuse_external_in_previews = models.BooleanField(default=False, db_default=False)

    class Meta:
        ordering = ["slug"]
        constraints = [
            models.CheckConstraint(
                condition=Q(required_approvals__gte=1), name="environment_needs_an_approval"
            )
        ]

    def __str__(self) -> str:
        return self.slug

    @property
    def watches_hosts(self) -> bool:
        return bool(self.allowed_hosts or self.hosts_report_only)

    @property
    def limits_code(self) -> bool:
        lists = self.allowed_providers or self.allowed_modules
        return bool(lists or self.refuse_external_in_previews)
