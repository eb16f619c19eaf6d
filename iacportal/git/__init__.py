"""Fetching and checking out repositories that are not trusted."""

from iacportal.git.access import HostAccess, access_environment, access_secrets
from iacportal.git.cache import GitConfig
from iacportal.git.checkout import CheckoutOptions
from iacportal.git.documentation import Documentation
from iacportal.git.errors import GitCanceled, GitError, RefMissing
from iacportal.git.remote import Remote
from iacportal.git.ssh_keys import clean_known_hosts, clean_ssh_key
from iacportal.git.tree import Commit
from iacportal.git.validation import (
    clean_host,
    clean_path,
    clean_ref,
    clean_url,
    url_host,
    url_transport,
)

__all__ = [
    "CheckoutOptions",
    "Commit",
    "Documentation",
    "GitCanceled",
    "GitConfig",
    "GitError",
    "HostAccess",
    "RefMissing",
    "Remote",
    "access_environment",
    "access_secrets",
    "clean_host",
    "clean_known_hosts",
    "clean_path",
    "clean_ref",
    "clean_ssh_key",
    "clean_url",
    "url_host",
    "url_transport",
]
