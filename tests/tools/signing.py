"""Just enough OpenPGP (RFC 4880) to sign a test registry's checksums without gpg."""

import base64
import hashlib

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa

CREATED = (1_700_000_000).to_bytes(4)
VERSION, RSA, SHA256 = 4, 1, 8
SIGNATURE, PUBLIC_KEY, USER_ID = 2, 6, 13
OF_DOCUMENT, OF_IDENTITY = 0x00, 0x13
USER = b"Test Registry <registry@example.test>"


class SigningKey:
    def __init__(self):
        self._key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
        numbers = self._key.public_key().public_numbers()
        self._public = bytes([VERSION, *CREATED, RSA]) + _number(numbers.n) + _number(numbers.e)
        self._as_signed = b"\x99" + _sized(self._public)

    def sign(self, content, kind=OF_DOCUMENT):
        key_id = hashlib.sha1(self._as_signed).digest()[-8:]
        created, issuer, may_sign = b"\x05\x02" + CREATED, b"\x09\x10" + key_id, b"\x02\x1b\x03"
        header = bytes([VERSION, kind, RSA, SHA256]) + _sized(created + issuer + may_sign)
        signed = content + header + b"\x04\xff" + len(header).to_bytes(4)
        signature = self._key.sign(signed, padding.PKCS1v15(), hashes.SHA256())
        check = hashlib.sha256(signed).digest()[:2]
        return _packet(SIGNATURE, header + _sized(b"") + check + _number(int.from_bytes(signature)))

    def armored(self):
        identity = self._as_signed + b"\xb4" + len(USER).to_bytes(4) + USER
        packets = _packet(PUBLIC_KEY, self._public) + _packet(USER_ID, USER)
        body = base64.encodebytes(packets + self.sign(identity, OF_IDENTITY)).decode()
        return f"-----BEGIN PGP PUBLIC KEY BLOCK-----\n\n{body}-----END PGP PUBLIC KEY BLOCK-----\n"


def _sized(content):
    return len(content).to_bytes(2) + content


def _number(value):
    return value.bit_length().to_bytes(2) + value.to_bytes((value.bit_length() + 7) // 8)


def _packet(tag, body):
    return bytes([0x81 | tag << 2]) + _sized(body)
