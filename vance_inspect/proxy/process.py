"""Running the proxy in a process of its own, so that nothing on the screen can slow the relay."""

import asyncio
import json
import signal
import sys
from asyncio.subprocess import PIPE
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Self

import orjson

from vance_inspect.errors import InspectError
from vance_inspect.protocol.catalog import active
from vance_inspect.protocol.text import visible
from vance_inspect.proxy.control.client import ControlClient
from vance_inspect.proxy.settings import Settings
from vance_inspect.recording.tail import create_journal

_STOP_SECONDS = 10


class ProxyProcess:
    """An async context manager. Entering returns once the proxy listens, or raises InspectError."""

    address: str
    """HOST:PORT."""
    control: ControlClient

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._early_warnings: list[str] = []
        self._warn: Callable[[str], None] = self._early_warnings.append
        self.journal = create_journal()
        self._last_warning = ""

    async def __aenter__(self) -> Self:
        descriptor = self.journal.fileno()
        self._process = process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "vance_inspect.proxy.server"),
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            pass_fds=[descriptor],
            start_new_session=True,  # Only this process gets Ctrl-C, and then stops the proxy.
        )
        assert process.stdin is not None
        assert process.stdout is not None
        self._listener = asyncio.create_task(self._listen())
        try:
            process.stdin.write(orjson.dumps(active().files) + b"\n")
            process.stdin.write(orjson.dumps(replace(self.settings, journal_fd=descriptor)) + b"\n")
            answer = json.loads(await process.stdout.readline() or b"{}")
            if "address" not in answer:
                raise InspectError(answer.get("error") or await self.wait())
        except BaseException:
            await self.__aexit__()
            raise
        self.address, self.control = answer["address"], ControlClient(answer["control"])
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()
        self.journal.close()

    @property
    def url(self) -> str:
        return f"{'https' if self.settings.certificate else 'http'}://{self.address}"

    @property
    def pid(self) -> int:
        return self._process.pid

    def on_warning(self, warn: Callable[[str], None]) -> None:
        """Pass the proxy's warnings, earlier ones too, to `warn`. They are safe to print."""
        self._warn = warn
        while self._early_warnings:
            warn(self._early_warnings.pop(0))

    async def wait(self) -> str:
        """Wait until the proxy has ended, and return a description of how it ended."""
        status = await self._process.wait()
        await asyncio.shield(self._listener)
        if status < 0:
            return f"the proxy was killed by {signal.Signals(-status).name}"
        return f"the proxy has ended with status {status}{self._last_warning * bool(status)}"

    async def stop(self) -> int:
        """End it with its files complete. The status is 2 if one of them has failed."""
        assert self._process.stdin is not None
        self._process.stdin.close()
        try:
            await asyncio.wait_for(self.wait(), _STOP_SECONDS)
        except TimeoutError:
            with suppress(ProcessLookupError):
                self._process.kill()
        return await self._process.wait()

    async def _listen(self) -> None:
        assert self._process.stderr is not None
        async for line in self._process.stderr:
            notice = visible(line.decode(errors="replace").rstrip())
            self._last_warning = f": {notice}"
            self._warn(notice)
