"""Verifying a token under `--jwt-key`, before redaction removes its signature."""

import warnings
from codecs import BOM_UTF8
from typing import Any

import jwt
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization

from vance_inspect.errors import InspectError
from vance_inspect.tls import read_key_file

_SHARED = ["HS256", "HS384", "HS512"]
_PUBLIC = [family + bits for family in ("ES", "RS", "PS") for bits in ("256", "384", "512")] + [
    "EdDSA"
]


class JwtKey:
    """A PEM public key, private key or certificate; any other file is a shared secret."""

    def __init__(self, path: str) -> None:
        content = read_key_file(path, "--jwt-key")
        trimmed = content.removeprefix(BOM_UTF8).strip()
        if not trimmed:
            raise InspectError(f"--jwt-key {path} is empty")
        self._keys: list[Any] = [content, trimmed]
        self._algorithms = _SHARED
        if b"-----BEGIN" in trimmed:
            self._keys, self._algorithms = [_public_key(trimmed, path)], _PUBLIC

    def signed(self, token: str) -> bool:
        return any(self._verifies(token, key) for key in self._keys)

    def _verifies(self, token: str, key: Any) -> bool:
        try:
            with warnings.catch_warnings(action="ignore"):  # A dev Brain's secret may be short.
                jwt.PyJWS().decode(token, key, self._algorithms)
        except (jwt.PyJWTError, TypeError, ValueError):
            return False
        return True


def _public_key(pem: bytes, path: str) -> object:
    try:
        if b"CERTIFICATE" in pem:
            return x509.load_pem_x509_certificate(pem).public_key()
        if b"PRIVATE KEY" in pem:
            return serialization.load_pem_private_key(pem, None).public_key()
        return serialization.load_pem_public_key(pem)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise InspectError(f"--jwt-key {path} is not a readable, unencrypted PEM key") from None
