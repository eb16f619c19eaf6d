"""The key with which the portal signs checkpoints and receipts. It is made on first use."""

from collections.abc import Mapping

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from django.db import transaction

from apps.audit.models import SigningKey
from apps.audit.services import chain_lock
from apps.core import keys
from iacportal import signed

# The portal also encrypts text that users choose, which could be copied into the key's row.
# No text starts like this, because it is not valid UTF-8.
_LABEL = b"\xffsigning key\xff"


def sign(kind: str, content: Mapping[str, object]) -> str:
    """The text of a signed document."""
    return signed.sign(kind, content, _private_key())


def public_key() -> Ed25519PublicKey:
    return _private_key().public_key()


def public_key_pem() -> str:
    return signed.public_key_pem(public_key())


def _private_key() -> Ed25519PrivateKey:
    plain = keys.unwrap((SigningKey.objects.first() or _key_create()).wrapped)
    if not plain.startswith(_LABEL):
        raise keys.Undecryptable
    return Ed25519PrivateKey.from_private_bytes(plain.removeprefix(_LABEL))


@transaction.atomic
def _key_create() -> SigningKey:
    # Callers may hold the chain's lock or take it next, so any other lock could deadlock.
    chain_lock()
    plain = _LABEL + Ed25519PrivateKey.generate().private_bytes_raw()
    return SigningKey.objects.first() or SigningKey.objects.create(wrapped=keys.wrap(plain))
