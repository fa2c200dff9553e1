"""Unpacking an HTTP body by its Content-Encoding, without unpacking more than can be recorded."""

import io
import sys
import zlib
from collections.abc import Callable

import brotli  # type: ignore[import-untyped]

from vance_inspect.recording.events import MAX_BODY_BYTES

# These are the libraries that mitmproxy brings on each Python.
if sys.version_info >= (3, 14):
    from compression import zstd
elif sys.version_info >= (3, 12):
    from backports import zstd
else:
    import zstandard as zstd

_BROTLI_STEP = 16
"""Brotli 1.1 takes no limit on its output. So few bytes unpack to some tens of MiB at most."""


def unpacked(body: bytes, content_encoding: str) -> bytes | None:
    """None if it is over MAX_BODY_BYTES, damaged, or packed in an unknown way."""
    names = content_encoding.lower().replace(",", " ").split()
    if len(body) > MAX_BODY_BYTES or len(names) > 3:
        return None
    for name in reversed(names):
        try:
            body = _UNPACK[name](body)
        except (KeyError, EOFError, zlib.error, brotli.error, zstd.ZstdError):
            return None
        if len(body) > MAX_BODY_BYTES:
            return None
    return body


def _zlib(body: bytes) -> bytes:
    return zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(body, MAX_BODY_BYTES + 1)


def _brotli(body: bytes) -> bytes:
    decompressor, plain = brotli.Decompressor(), bytearray()
    for start in range(0, len(body), _BROTLI_STEP):
        plain += decompressor.process(body[start : start + _BROTLI_STEP])
        if len(plain) > MAX_BODY_BYTES:
            break
    return bytes(plain[: MAX_BODY_BYTES + 1])


def _zstd(body: bytes) -> bytes:
    with zstd.open(io.BytesIO(body), "rb") as file:
        return bytes(file.read(MAX_BODY_BYTES + 1))


_UNPACK: dict[str, Callable[[bytes], bytes]] = {
    **dict.fromkeys(("gzip", "x-gzip", "deflate"), _zlib),
    "br": _brotli,
    "zstd": _zstd,
    "identity": bytes,
}
