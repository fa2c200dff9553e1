"""The members of a ZIP file, within the limits on unpacked size."""

import io
import posixpath
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from vance_inspect.errors import InspectError
from vance_inspect.protocol.text import byte_size, quote
from vance_inspect.recording.streams import UNPACKED_ALLOWANCE, UNPACKED_RATIO, Stream


class Archive:
    """A ZIP file, without its folders and the files that Finder adds."""

    def __init__(self, content: bytes, name: str) -> None:
        self.name = name
        with self._explained():
            self._zip = zipfile.ZipFile(io.BytesIO(content))
        self._members = {
            each.filename.replace("\\", "/"): each
            for each in self._zip.infolist()
            if not each.filename.endswith(("/", "\\")) and not _is_finder_file(each.filename)
        }
        # zipfile reads no more of a member than its stated size.
        unpacked = sum(each.file_size for each in self._members.values())
        if unpacked > UNPACKED_ALLOWANCE + UNPACKED_RATIO * len(content):
            raise InspectError(
                f"{name} unpacks to over {UNPACKED_RATIO} times its size, which is the limit for "
                "a ZIP file; if you trust it, unpack it first"
            )

    @property
    def names(self) -> list[str]:
        return list(self._members)

    @contextmanager
    def open(self, member: str) -> Iterator[Stream]:
        info, about = self._members[member], f"{self.name} holds {quote(member, 100)}"
        if info.flag_bits & 1:
            raise InspectError(f"{about} under a password; unpack it first")
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InspectError(f"{about} packed by another method than deflate; unpack it first")
        with self._explained(), self._zip.open(info) as file:
            # Packed data does not shrink again, unless it is made to swell twice.
            stream = cast(zipfile.ZipExtFile, file)
            if stream.peek(2).startswith(b"\x1f\x8b") and info.file_size > 2 * info.compress_size:
                raise InspectError(f"{about}, which is packed twice; unpack it first")
            yield stream

    def read_beside(self, member: str, name: str, limit: int) -> bytes:
        """A file that `member` refers to. ValueError if it is missing or over `limit` bytes."""
        path = posixpath.normpath(posixpath.join(posixpath.dirname(member), name))
        if path not in self._members:
            raise ValueError("it is not in the ZIP file")
        if self._members[path].file_size > limit:
            raise ValueError(f"it is over the limit of {byte_size(limit)}")
        return self.read(path, limit)

    def read(self, member: str, limit: int) -> bytes:
        if self._members[member].file_size > limit:
            raise InspectError(
                f"{self.name} holds {quote(member, 100)}, over the limit of {byte_size(limit)}"
            )
        with self.open(member) as file:
            return file.read()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError) as error:
            raise InspectError(
                f"{self.name} is a ZIP archive that is cut off or damaged: {error}"
            ) from None


def _is_finder_file(path: str) -> bool:
    name = posixpath.basename(path)
    return path.startswith("__MACOSX/") or name.startswith("._") or name == ".DS_Store"
