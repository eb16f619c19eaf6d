"""Keeping secrets out of what people type about a stack."""

import re
from contextlib import suppress

from apps.credentials.services import module_access
from apps.stacks.masking import memory_of, scrubber_of
from apps.stacks.models import Stack
from apps.states.versions import versions_of
from iacportal import git
from iacportal.tf.doctor.secretive import without_secrets
from iacportal.tf.errors import TfError
from iacportal.tf.formats.state import parse_state
from iacportal.tf.masking.scrubber import HIDDEN, Scrubber
from iacportal.tf.masking.secrets import learn_state

_PORTAL_TOKEN = re.compile(r"iac[pj]_[\w-]{43}")


def comment_scrubber(stack: Stack) -> Scrubber:
    """It also knows the credentials for the stack's code, and what its state marks."""
    scrubber = scrubber_of(stack, memory_of(stack))
    scrubber.inject(git.access_secrets([*stack.repository.access, *module_access(stack)]))
    if version := versions_of(stack).filter(pruned_at=None).first():
        with suppress(TfError):
            learn_state(scrubber, parse_state(version.read()))
    return scrubber


def without_credentials(text: str) -> str:
    """By their well-known shapes alone, so the result says nothing about any stack's secrets."""
    return _PORTAL_TOKEN.sub(HIDDEN, without_secrets(text))
