"""The one address of Redis that the broker, the cache and the presence reports share."""

from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

from django.core.exceptions import ImproperlyConfigured

# The first spelling of each is the only one that both Celery and redis-py read.
_VERIFYING = {
    "ssl_cert_reqs": ("required", "cert_required"),
    "ssl_check_hostname": ("true", "yes", "1"),
}


def verifying(url: str, ca_bundle: Path | None) -> str:
    """Left to itself, Celery accepts any certificate at a `rediss://` address."""
    parts = urlsplit(url)
    if parts.scheme != "rediss":
        return url
    options = dict(parse_qsl(parts.query))
    for name, spellings in _VERIFYING.items():
        if options.get(name, spellings[0]).lower() not in spellings:
            raise ImproperlyConfigured(
                f"Remove {name} from REDIS_URL: the server's certificate is always verified. "
                "A private CA goes in IACPORTAL_CA_BUNDLE."
            )
        options[name] = spellings[0]
    if ca_bundle:
        options.setdefault("ssl_ca_certs", str(ca_bundle))
    return parts._replace(query=urlencode(options)).geturl()
