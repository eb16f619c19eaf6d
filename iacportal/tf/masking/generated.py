"""Configuration that the engine wrote for `import` blocks, made fit to show."""

import re

from iacportal.tf.doctor.secretive import secrets_in, without_secrets
from iacportal.tf.masking.scrubber import HIDDEN, Scrubber

# An import's ID can be the secret itself, and a plan that fails may never mark it.
_IMPORT_ID = re.compile(r"^(# __generated__ by \w+) from .*", re.MULTILINE)
_ASSIGNMENT = re.compile(r'^( *"?([\w.-]+)"? *= *)"(.+)"$', re.MULTILINE)


def scrubbed_config(text: str, scrubber: Scrubber) -> str:
    text = without_secrets(scrubber.text(_IMPORT_ID.sub(r"\1", text)))
    return _ASSIGNMENT.sub(_unless_secret, text).replace("\0", "")


def _unless_secret(assignment: re.Match[str]) -> str:
    start, name, value = assignment.groups()
    return f'{start}"{HIDDEN}"' if any(secrets_in(name, value)) else assignment[0]
