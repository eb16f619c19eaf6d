"""Settings, all read from the environment. docs/hosting/settings.md explains each one."""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url
import django_stubs_ext
from django.core.exceptions import ImproperlyConfigured
from environs import Env
from marshmallow.validate import OneOf, Range

from iacportal import keyfile, redis_url
from iacportal.files import data_dir
from iacportal.pools import DEFAULT_POOL, LABEL

django_stubs_ext.monkeypatch()
env = Env(prefix="IACPORTAL_")


def _paths(name: str) -> tuple[Path, ...]:
    entries = env.str(name, "").replace(",", os.pathsep).split(os.pathsep)
    return tuple(Path(entry.strip()).expanduser().resolve() for entry in entries if entry.strip())


def _words(name: str, default: str) -> list[str]:
    return (env.str(name, "") or default).replace(",", " ").split()


def _ports(name: str) -> tuple[range, ...]:
    ranges = []
    for word in _words(name, ""):
        ends = re.fullmatch(r"([0-9]{1,5})(?:-([0-9]{1,5}))?", word)
        if not ends or not 0 < int(ends[1]) <= int(ends[2] or ends[1]) < 2**16:
            raise ImproperlyConfigured(
                f"IACPORTAL_{name} holds {word!r}. List ports from 1 to 65535, or ranges of "
                "them, as in 4566,8200-8210."
            )
        ranges.append(range(int(ends[1]), int(ends[2] or ends[1]) + 1))
    return tuple(ranges)


PACKAGE_DIR = Path(__file__).resolve().parent
# A wheel carries templates and static files inside the package; a checkout has them beside it.
ASSETS_DIR = PACKAGE_DIR if (PACKAGE_DIR / "templates").is_dir() else PACKAGE_DIR.parent

DATA_DIR = data_dir()

# --- Database and keys

DATABASES: dict[str, Any]
if database_url := os.environ.get("DATABASE_URL"):
    DATABASES = {
        "default": dj_database_url.parse(database_url, conn_max_age=600, conn_health_checks=True)
    }
    DATABASES["default"]["OPTIONS"] = {
        "connect_timeout": 5,
        # Otherwise a connection that a partition has broken is noticed only after two hours.
        "keepalives_idle": 30,
        "keepalives_interval": 10,
        "keepalives_count": 3,
        "tcp_user_timeout": 60_000,
        **DATABASES["default"].get("OPTIONS", {}),
    }
    keys = keyfile.Keys(env.str("SECRET_KEY", ""), env.list("ENCRYPTION_KEYS", []))
    if not (keys.secret_key and keys.encryption_keys):
        raise ImproperlyConfigured(
            "With DATABASE_URL, set IACPORTAL_SECRET_KEY and IACPORTAL_ENCRYPTION_KEYS, the same "
            "for every process. `iacportal keys` prints a new pair."
        )
else:
    DATABASES = {
        "default": {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": DATA_DIR / "portal.sqlite3",
            "CONN_MAX_AGE": 600,
            "OPTIONS": {
                # The default mode fails when two processes read and then write.
                "transaction_mode": "IMMEDIATE",
                "timeout": 20,
                "init_command": "PRAGMA journal_mode=WAL;PRAGMA synchronous=FULL",
            },
        }
    }
    keys = keyfile.load_or_create(DATA_DIR / "keys.json")

SECRET_KEY = keys.secret_key
ENCRYPTION_KEYS = keys.encryption_keys
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

STORAGES = {
    "bundles": {
        "BACKEND": env.str("BUNDLE_STORAGE", "django.core.files.storage.FileSystemStorage"),
        "OPTIONS": env.json("BUNDLE_STORAGE_OPTIONS", None) or {"location": DATA_DIR / "bundles"},
    },
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}

# --- Jobs

WORK_DIR = env.path("WORK_DIR", DATA_DIR / "work").resolve()
GIT_CACHE_DIR = DATA_DIR / "git"
LEASE_SECONDS = env.int("LEASE_SECONDS", 20, validate=lambda seconds: seconds >= 2)
BACKGROUND_JOBS = env.int("BACKGROUND_JOBS", 2, validate=lambda jobs: jobs >= 1)
WORKER_POOLS = _words("WORKER_POOLS", DEFAULT_POOL)
if not WORKER_POOLS or not all(re.match(LABEL, pool) for pool in WORKER_POOLS):
    raise ImproperlyConfigured("A worker pool's label has lowercase letters, digits, '-' and '_'.")
AUTOMATIC_CHECKS = env.bool("AUTOMATIC_CHECKS", True)
PROBE_LOOPBACK = env.bool("PROBE_LOOPBACK", False)
LOCAL_REPOSITORIES = _paths("LOCAL_REPOSITORIES")
SANDBOX = env.str("SANDBOX", "bubblewrap")
if SANDBOX not in ("bubblewrap", "none"):
    raise ImproperlyConfigured(f"IACPORTAL_SANDBOX is 'bubblewrap' or 'none', not {SANDBOX!r}.")
SANDBOX_NETWORK = env.str("SANDBOX_NETWORK", "").strip() or "private"
if SANDBOX_NETWORK not in ("private", "shared"):
    raise ImproperlyConfigured(
        f"IACPORTAL_SANDBOX_NETWORK is 'private' or 'shared', not {SANDBOX_NETWORK!r}."
    )
SANDBOX_LOOPBACK_PORTS = _ports("SANDBOX_LOOPBACK_PORTS")
SANDBOX_DATABASE_STACKS = _words("SANDBOX_DATABASE_STACKS", "")
# Set by `up --demo`: what the demo's own jobs get on a host where the sandbox fails.
DEMO_SANDBOX = env.str("DEMO_SANDBOX", "")
if DEMO_SANDBOX not in ("", "shared", "none"):
    raise ImproperlyConfigured("Unset IACPORTAL_DEMO_SANDBOX: `iacportal up --demo` sets it.")
SANDBOX_MOUNTS: list[str] = env.list("SANDBOX_MOUNTS", [])
SANDBOX_TOOL_DIRS = _paths("SANDBOX_TOOL_DIRS")
PROXY = env.str("PROXY", "")
NO_PROXY = env.str("NO_PROXY", "")
CA_BUNDLE = Path(ca_bundle).resolve() if (ca_bundle := env.str("CA_BUNDLE", "")) else None
REDIS_URL = redis_url.verifying(
    os.environ.get("REDIS_URL") or f"unix://{DATA_DIR / 'redis.sock'}", CA_BUNDLE
)
# `iacportal.tools` reads it by itself. Here a mistyped value stops the process from starting.
INSTALL_ON_NEED = env.bool("INSTALL_ON_NEED", True)
PROVIDER_MIRROR = env.str("PROVIDER_MIRROR", "")
MAX_STATE_BYTES = env.int("MAX_STATE_MB", 200) * 2**20
MAX_BUNDLE_BYTES = env.int("MAX_BUNDLE_MB", 1024) * 2**20
MAX_UPLOAD_BYTES = env.int("MAX_UPLOAD_MB", 100, validate=Range(min=1, max=400)) * 2**20

# --- Retention. 0 days keeps for ever.

KEEP_LOGS_DAYS = env.int("KEEP_LOGS_DAYS", 0, validate=Range(min=0))
KEEP_BUNDLES_DAYS = env.int("KEEP_BUNDLES_DAYS", 0, validate=Range(min=0))
KEEP_STATE_DAYS = env.int("KEEP_STATE_DAYS", 0, validate=Range(min=0))
KEEP_STATE_VERSIONS = env.int("KEEP_STATE_VERSIONS", 100, validate=Range(min=2))

# --- Outside services

OUTBOUND_LOOPBACK = env.bool("OUTBOUND_LOOPBACK", False)
EMAIL_URL = env.str("EMAIL_URL", "")
DEFAULT_FROM_EMAIL = env.str("EMAIL_FROM", "iacportal@localhost")

# --- Web

PORTAL_URL = env.str("URL", "http://127.0.0.1:8000").rstrip("/")
STATE_URL = env.str("STATE_URL", PORTAL_URL).rstrip("/")
ISSUER_URL = env.str("ISSUER_URL", "").rstrip("/")
DEBUG = False
ALLOWED_HOSTS = [
    "localhost",
    "127.0.0.1",
    *(urlsplit(url).hostname for url in (PORTAL_URL, STATE_URL)),
    *env.list("ALLOWED_HOSTS", []),
]
CSRF_TRUSTED_ORIGINS = [PORTAL_URL]
CSRF_FAILURE_VIEW = "apps.console.shared.errors.csrf_failure"
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = PORTAL_URL.startswith("https://")
SESSION_COOKIE_AGE = 12 * 3600
if SESSION_COOKIE_SECURE:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = env.bool("HTTPS_REDIRECT", True)
    # Programs may reach these past the proxy, and have sent their credential by now anyway.
    SECURE_REDIRECT_EXEMPT = [r"^(api/|state/|webhooks/|\.well-known/|healthz$|metrics$)"]
    # Browsers' preload lists take a host only from a year upwards.
    SECURE_HSTS_SECONDS = env.int("HSTS_DAYS", 30, validate=Range(min=0)) * 86400
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

# --- Sign-on

OIDC_ISSUER = env.str("OIDC_ISSUER", "").rstrip("/")
OIDC_CLIENT_ID = env.str("OIDC_CLIENT_ID", "")
OIDC_CLIENT_SECRET = env.str("OIDC_CLIENT_SECRET", "")
OIDC_NAME = env.str("OIDC_NAME", "") or "your organization"
OIDC_SCOPES = _words("OIDC_SCOPES", "profile email")
OIDC_GROUPS_CLAIM = env.str("OIDC_GROUPS_CLAIM", "") or "groups"
OIDC_MFA_AMR = _words("OIDC_MFA_AMR", "mfa")
OIDC_MFA_ACR = _words("OIDC_MFA_ACR", "")
PASSWORD_SIGN_IN = env.bool("PASSWORD_SIGN_IN", True)
TRUSTED_PROXIES = env.int("TRUSTED_PROXIES", 0, validate=lambda proxies: proxies >= 0)

if OIDC_ISSUER:
    # An ID token is trusted because it comes straight from the provider, over TLS.
    _issuer = urlsplit(OIDC_ISSUER)
    if _issuer.scheme != "https" and _issuer.hostname not in ("localhost", "127.0.0.1"):
        raise ImproperlyConfigured("IACPORTAL_OIDC_ISSUER must start with https://.")
    if not (OIDC_CLIENT_ID and OIDC_CLIENT_SECRET):
        raise ImproperlyConfigured(
            "With IACPORTAL_OIDC_ISSUER, set IACPORTAL_OIDC_CLIENT_ID and "
            "IACPORTAL_OIDC_CLIENT_SECRET."
        )
elif not PASSWORD_SIGN_IN:
    raise ImproperlyConfigured(
        "Nobody could sign in. Set IACPORTAL_OIDC_ISSUER, or switch IACPORTAL_PASSWORD_SIGN_IN on."
    )

CACHES: dict[str, dict[str, Any]] = {
    "default": {
        "BACKEND": "django.core.cache.backends.locmem.LocMemCache",
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    },
    "shared": {
        "BACKEND": "django.core.cache.backends.redis.RedisCache",
        "LOCATION": [REDIS_URL],
        "KEY_PREFIX": "iacportal",
        "OPTIONS": {"socket_connect_timeout": 1, "socket_timeout": 1},
    },
}

# --- Django

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.humanize",
    "django.contrib.staticfiles",
    "django.forms",
    "django_cotton.apps.SimpleAppConfig",
    "template_partials.apps.SimpleAppConfig",
    "django_htmx",
    "ninja",
    "apps.audit",
    "apps.accounts",
    "apps.stacks",
    "apps.signon",
    "apps.runs",
    "apps.policies",
    "apps.credentials",
    "apps.states",
    "apps.plans",
    "apps.inventory",
    "apps.approvals",
    "apps.repairs",
    "apps.doctor",
    "apps.drift",
    "apps.verification",
    "apps.drills",
    "apps.discussions",
    "apps.promotions",
    "apps.rollouts",
    "apps.receipts",
    "apps.fleet",
    "apps.governance",
    "apps.githosts",
    "apps.notifications",
    "apps.backups",
    "apps.retention",
    "apps.remasking",
    "apps.pipelines",
    "apps.console",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "apps.console.shared.middleware.ConsoleMiddleware",
]

ROOT_URLCONF = "iacportal.urls"
WSGI_APPLICATION = "iacportal.wsgi.application"

# Cotton and partials each wrap the loaders, and only this order lets both work.
_LOADERS = [
    "django_cotton.cotton_loader.Loader",
    "django.template.loaders.filesystem.Loader",
    "django.template.loaders.app_directories.Loader",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS_DIR / "templates"],
        "OPTIONS": {
            "loaders": [
                (
                    "template_partials.loader.Loader",
                    [("django.template.loaders.cached.Loader", _LOADERS)],
                )
            ],
            "builtins": [
                "django_cotton.templatetags.cotton",
                "template_partials.templatetags.partials",
                "apps.console.shared.tags",
            ],
            "libraries": {
                path.parent.name: f"apps.console.{path.parent.name}.tags"
                for path in PACKAGE_DIR.parent.glob("apps/console/*/tags.py")
            },
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]
FORM_RENDERER = "django.forms.renderers.TemplatesSetting"

STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS_DIR / "static"]
# Served from where they are, so that no install or upgrade needs a collect step.
WHITENOISE_USE_FINDERS = True

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "img-src": ["'self'", "data:"],
        "object-src": ["'none'"],
        "base-uri": ["'none'"],
        "form-action": ["'self'"],
        "frame-ancestors": ["'none'"],
    }
}

AUTH_USER_MODEL = "accounts.User"
AUTH_PASSWORD_VALIDATORS = [
    {
        "NAME": "django.contrib.auth.password_validation.MinimumLengthValidator",
        "OPTIONS": {"min_length": 10},
    },
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = "sign-in"
LOGIN_REDIRECT_URL = "home"
LOGOUT_REDIRECT_URL = "sign-in"

USE_I18N = False
USE_TZ = True
TIME_ZONE = env.str("TIME_ZONE", "UTC")

LOG_FORMAT = env.str("LOG_FORMAT", "plain", validate=OneOf(["plain", "json"]))
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"},
        "json": {"()": "iacportal.logs.JsonFormatter"},
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": LOG_FORMAT}},
    "root": {"handlers": ["stderr"], "level": env.str("LOG_LEVEL", "WARNING").upper()},
    "loggers": {
        # Refusals and empty states are ordinary answers, not worth a line each.
        "django.request": {"level": "ERROR"},
        "gunicorn.error": {"handlers": ["stderr"], "propagate": False},
        # Below this level, these log the addresses and bodies of requests, which hold secrets.
        **{name: {"level": "WARNING"} for name in ("boto3", "botocore", "s3transfer", "urllib3")},
    },
}
