"""The PEM files that users give. Loading one here says what is wrong with it."""

import os
import re
import ssl
from dataclasses import dataclass
from pathlib import Path

from vance_inspect.errors import InspectError, cause

_FILE_NAME = re.compile(r".{0,200}\.(?i:pem|crt|cer|cert|der|key|pub|p12|pfx|txt)")


def read_key_file(path: str, option: str) -> bytes:
    """Users give the key itself by mistake, so the error quotes only what is clearly a path."""
    try:
        return Path(path).read_bytes()
    except OSError as error:
        if (
            os.path.lexists(path)
            or os.path.isdir(os.path.dirname(path).rstrip("/"))
            or (_FILE_NAME.fullmatch(path))
        ):
            raise InspectError(f"cannot read {option} {path}: {cause(error)}") from None
        raise InspectError(
            f"cannot read {option}: it takes the name of a file, and there is no such file "
            "(the value is not shown, as it may be the key itself)"
        ) from None


@dataclass(frozen=True)
class Certificate:
    """A certificate with its chain, and its key: in `key`, or else in the same file."""

    file: str
    key: str | None = None

    def load_into(self, context: ssl.SSLContext, option: str, advice: str) -> None:
        """`advice` says where the key belongs, if there is none."""
        key = self.key or self.file

        def refuse_password() -> str:
            raise InspectError(f"the key in {key} is encrypted; `openssl pkey` writes it plain")

        try:
            if b"CERTIFICATE-----" not in read_key_file(self.file, option):
                raise InspectError(f"{option} {self.file} holds no PEM certificate")
            if b"PRIVATE KEY-----" not in read_key_file(key, "--tls-key" if self.key else option):
                raise InspectError(f"{option} needs its key, and {key} holds none; {advice}")
            context.load_cert_chain(self.file, self.key, refuse_password)
        except ssl.SSLError as error:
            mismatch = error.reason in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED")
            reason = f"the key in {key} is not this certificate's" if mismatch else cause(error)
            raise InspectError(f"cannot use {option} {self.file}: {reason}") from None

    def server_context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.load_into(context, "--tls-cert", "give it with --tls-key")
        return context


def trusting(path: str, option: str) -> ssl.SSLContext:
    """A client's context that trusts only the certificates in this file."""
    read_key_file(path, option)
    try:
        return ssl.create_default_context(cafile=path)
    except ssl.SSLError:
        raise InspectError(f"{option} {path} is no PEM certificate") from None
