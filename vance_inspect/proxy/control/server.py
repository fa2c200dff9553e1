"""The proxy's end of the control socket, which only its owner can open."""

import asyncio
import inspect
import os
import socket
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson
from mitmproxy import ctx

from vance_inspect.errors import InspectError, cause
from vance_inspect.proxy.control.actions import ControlActions
from vance_inspect.proxy.control.location import is_abandoned, socket_folder
from vance_inspect.proxy.control.messages import MAX_MESSAGE
from vance_inspect.proxy.core import Proxy


def listen_address() -> tuple[str, int] | None:
    proxy_server: Any = ctx.master.addons.get("proxyserver")  # type: ignore[no-untyped-call]
    return next((bound[:2] for bound in proxy_server.listen_addrs()), None)


class ControlServer:
    def __init__(self, proxy: Proxy, path: str | None) -> None:
        port = (listen_address() or ("", 0))[1]
        self.path = Path(path) if path else socket_folder() / f"{port}-{os.getpid()}.sock"
        self._actions = ControlActions(proxy)
        listener = _listen(self.path)
        serving = asyncio.start_unix_server(self._serve, sock=listener, limit=MAX_MESSAGE)
        self._server = asyncio.ensure_future(serving)

    def close(self) -> None:
        self.path.unlink(missing_ok=True)
        self._server.add_done_callback(
            lambda task: None if task.cancelled() else task.result().close()
        )

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, ValueError, asyncio.CancelledError):
            if line := await reader.readline():
                answer = await self._answer(line)
                writer.write(orjson.dumps(answer, option=orjson.OPT_NON_STR_KEYS) + b"\n")
                await writer.drain()
        writer.close()

    async def _answer(self, line: bytes) -> dict[str, object]:
        try:
            request = orjson.loads(line)
            result = getattr(self._actions, request["op"].lstrip("_"))(**request["arguments"])
            return {"result": await result if inspect.isawaitable(result) else result}
        except InspectError as error:
            return {"error": str(error)}
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            return {"error": f"the proxy does not understand the request: {error}"}


def _listen(path: Path) -> socket.socket:
    if is_abandoned(path):
        path.unlink()
    listener = socket.socket(socket.AF_UNIX)
    try:
        listener.bind(str(path))
        # Nobody can connect before listen(), so the mode is right from the first moment.
        path.chmod(0o600)
        listener.listen()
    except OSError as error:
        listener.close()
        raise InspectError(f"cannot create the control socket {path}: {cause(error)}") from None
    return listener
