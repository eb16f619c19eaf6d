from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models

from apps.accounts.models import Team
from apps.core.fields import EncryptedListField
from apps.stacks.models.environments import Environment, slug_validator
from apps.stacks.models.repositories import Repository

# Names that pages under /stacks/ use, and so no stack can have.
RESERVED_SLUGS = {"new"}
MAX_PARALLELISM = 256


class Tag(models.Model):
    name = models.CharField(max_length=40, unique=True)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class Stack(models.Model):
    class Engine(models.TextChoices):
        TOFU = "tofu", "OpenTofu"
        TERRAFORM = "terraform", "Terraform"

    class StateMode(models.TextChoices):
        AUTO = "auto", "In the configuration's remote backend, or else in the portal"
        PORTAL = "portal", "In the portal, even if the configuration declares a backend"

    slug = models.CharField("name", max_length=80, unique=True, validators=[slug_validator])
    description = models.CharField(max_length=300, blank=True)
    environment = models.ForeignKey(Environment, models.PROTECT, related_name="stacks")
    repository = models.ForeignKey(Repository, models.PROTECT, related_name="stacks")
    branch = models.CharField(max_length=200, default="main")
    path = models.CharField(max_length=500, default=".")
    engine = models.CharField(max_length=10, choices=Engine, default=Engine.TOFU)
    engine_version = models.CharField(
        max_length=40,
        blank=True,
        validators=[RegexValidator(r"\A\d+\.\d+\.\d+[\w.-]*\Z", "Write it in full, like 1.11.5.")],
    )
    workspace = models.CharField(
        max_length=90,
        default="default",
        validators=[RegexValidator(r"\A\w[\w.-]*\Z", "Use letters, digits, '.', '_' and '-'.")],
    )
    # These two are relative to `path`, as on the engine's command line.
    var_files = models.JSONField(default=list, blank=True)
    backend_files = models.JSONField(default=list, blank=True)
    # Relative to the repository's root.
    watch_paths = models.JSONField(default=list, blank=True)
    # Patterns of files, besides *.md, that neither plan nor stale unless the code reads them.
    documentation_paths = models.JSONField(default=list, db_default=[], blank=True)
    state_mode = models.CharField(max_length=10, choices=StateMode, default=StateMode.AUTO)
    lock_timeout_seconds = models.PositiveIntegerField(
        default=60, validators=[MaxValueValidator(3600)]
    )
    plan_timeout_seconds = models.PositiveIntegerField(
        default=3600, validators=[MinValueValidator(1), MaxValueValidator(86400)]
    )
    apply_timeout_seconds = models.PositiveIntegerField(
        null=True, blank=True, validators=[MinValueValidator(1), MaxValueValidator(7 * 86400)]
    )
    # Shell commands, which may hold a secret.
    before_plan = EncryptedListField(default=list, blank=True)
    after_plan = EncryptedListField(default=list, blank=True)
    # Null leaves it to the engine.
    parallelism = models.PositiveIntegerField(
        null=True, blank=True, validators=[MinValueValidator(1), MaxValueValidator(MAX_PARALLELISM)]
    )
    owner_team = models.ForeignKey(
        Team, models.PROTECT, null=True, blank=True, related_name="stacks"
    )
    tags = models.ManyToManyField(Tag, blank=True, related_name="stacks")
    upstreams = models.ManyToManyField(
        "self", symmetrical=False, blank=True, related_name="downstreams"
    )
    # The stack that gets a change to shared code first.
    promoted_from = models.ForeignKey(
        "self", models.PROTECT, null=True, blank=True, related_name="promoted_to"
    )
    created_at = models.DateTimeField(auto_now_add=True)
    archived_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["slug"]

    def __str__(self) -> str:
        return self.slug
