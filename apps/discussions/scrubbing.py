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
from iacportal.tf.masking.scrubber import HIDDEN
from iacportal.tf.masking.secrets import learn_state

_PORTAL_TOKEN = re.compile(r"iac[pj]_[\w-]{43}")


def scrubbed(stack: Stack, text: str) -> str:
    """Without the stack's own secrets, or anything in the shape of a well-known credential."""
    scrubber = scrubber_of(stack, memory_of(stack))
    scrubber.inject(git.access_secrets([*stack.repository.access, *module_access(stack)]))
    if version := versions_of(stack).filter(pruned_at=None).first():
        with suppress(TfError):
            learn_state(scrubber, parse_state(version.read()))
    return _PORTAL_TOKEN.sub(HIDDEN, without_secrets(scrubber.text(text)))
