"""A client for the control socket of a running proxy. Every failure is an InspectError."""

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import orjson
from pydantic import TypeAdapter

from vance_inspect.errors import InspectError, cause
from vance_inspect.protocol.catalog import Side
from vance_inspect.proxy.control.location import find_proxy
from vance_inspect.proxy.control.messages import MAX_MESSAGE, Injected, Status
from vance_inspect.proxy.faults.fault import Fault

_STATUS = TypeAdapter(Status)
_PATIENCE_SECONDS = 15


class ControlClient:
    def __init__(self, path: str | Path | None) -> None:
        """Without a path it takes the one proxy that is running."""
        self.path = str(path or find_proxy())

    async def status(self) -> Status:
        return _STATUS.validate_python(await self._call("status"))

    async def inject(
        self,
        to: Side,
        text: str,
        *,
        connection: int | None = None,
        raw: bool = False,
        wait: float = 30,
    ) -> Injected:
        """Send `text`, completed by `protocol.compose` unless `raw`; wait for any reply.

        `connection` may be left out while only one is open.
        """
        arguments = {"to": to, "text": text, "connection": connection, "raw": raw, "wait": wait}
        return Injected(**await self._call("inject", **arguments))

    async def change_faults(
        self, add: Sequence[Fault] = (), remove: Sequence[int | None] = ()
    ) -> list[int]:
        """Returns the new ids. None removes all that were set; what they hold stays held."""
        return list(await self._call("change_faults", add=add, remove=remove))

    async def held_text(self, id: int) -> str | None:
        """Not redacted, so that an edit keeps the rest intact. None unless it is text."""
        text: str | None = await self._call("held_text", id=id)
        return text

    async def release(self, id: int | None, text: str | None = None) -> None:
        """Let a held frame go, as `text` if that is given. None releases all."""
        await self._call("release", id=id, text=text)

    async def drop(self, id: int | None) -> None:
        await self._call("drop", id=id)

    async def close(self, connection: int, code: int, reason: str = "") -> None:
        """Send both sides a close frame. Code 1006 cuts the connection without one."""
        await self._call("close", connection=connection, code=code, reason=reason)

    async def start_recording(self, path: str | Path, *, force: bool = False) -> None:
        await self._call("start_recording", path=os.path.abspath(path), force=force)

    async def stop_recording(self) -> None:
        await self._call("stop_recording")

    async def tick(self) -> None:
        """Bring the journal up to now, so that a copy of it shows a silence at its end."""
        await self._call("tick")

    async def comment(self, text: str, event: int | None = None) -> bool:
        """Returns whether a recording now holds both the comment and its event."""
        return bool(await self._call("comment", text=text, event=event))

    async def tokens(self, url: str) -> dict[str, str]:
        """By user, the tokens that the Brain at `url` has accepted; none of any other Brain."""
        return dict(await self._call("tokens", url=url))

    async def _call(self, op: str, **arguments: Any) -> Any:
        try:
            request = orjson.dumps({"op": op, "arguments": arguments}) + b"\n"
        except orjson.JSONEncodeError:
            raise InspectError("the text is not valid UTF-8") from None
        try:
            async with asyncio.timeout(arguments.get("wait", 0) + _PATIENCE_SECONDS):
                reader, writer = await asyncio.open_unix_connection(self.path, limit=MAX_MESSAGE)
                try:
                    writer.write(request)
                    answer = orjson.loads(await reader.readline())
                finally:
                    writer.close()
        except (TimeoutError, ValueError):
            raise InspectError(f"the proxy at {self.path} gave no answer") from None
        except OSError as error:
            raise InspectError(f"no proxy answers at {self.path}: {cause(error)}") from None
        if "error" in answer:
            raise InspectError(answer["error"])
        return answer["result"]
