"""Runs a command behind its own proxy, and returns the results as data."""

import asyncio
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

from vance_inspect.errors import InspectError
from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.journal import JournalItem, read_journal_line
from vance_inspect.inspection.review import Outcome
from vance_inspect.proxy.control.messages import ActiveFault, OpenConnection, Status
from vance_inspect.proxy.process import ProxyProcess
from vance_inspect.proxy.settings import Settings
from vance_inspect.recording.tail import Tail
from vance_inspect.report.findings import Report
from vance_inspect.runner.command import CommandExit, Launcher, run_captured
from vance_inspect.runner.masking import Mask

_LINGER_SECONDS = 3
"""How long to wait for the connections to close after the command has exited."""


@dataclass(frozen=True, slots=True)
class RunResult:
    exit: CommandExit
    """The status of the command, and its redacted output."""
    report: Report
    faults: list[ActiveFault]
    """The planted faults, each with its number of hits."""
    still_open: list[OpenConnection]
    """The connections that outlived the command."""
    warnings: list[str]
    """Warnings from the proxy."""
    problem: str | None
    """Set if the report cannot be trusted: the proxy failed, or no traffic reached it."""


class Runner:
    """An async context manager for one run. Entering it starts the proxy."""

    def __init__(self, settings: Settings, argv: Sequence[str]) -> None:
        self.mask, self._argv = Mask(settings, argv), argv
        self.proxy = ProxyProcess(settings)
        self.warnings: list[str] = []
        self.proxy.on_warning(self.warnings.append)
        self._outcome = Outcome()

    async def __aenter__(self) -> Self:
        await self.proxy.__aenter__()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.proxy.__aexit__()

    async def run(self, timeout: float | None, launch: Launcher = run_captured) -> RunResult:
        """Raises InspectError if the command cannot be started."""
        exit = await launch(self._argv, self._environment(), timeout)
        faults, still_open = [], []
        with suppress(InspectError):  # The proxy has died, which is reported below.
            status = await self._final_status()
            faults, still_open = status.faults, status.connections
        failed = await self.proxy.stop()
        report, problem = self._report(), None
        if failed:
            problem = await self.proxy.wait()
        elif not report.events:
            problem = _why_no_traffic(self.proxy.address)
        exit = replace(exit, output=self.mask.text(exit.output))
        return RunResult(exit, report, faults, still_open, self.warnings, problem)

    def entries(self) -> Iterator[Entry]:
        """After `run`: its events, each with its final findings."""
        return (self._outcome.apply(item) for item in self._journal() if isinstance(item, Entry))

    def _environment(self) -> dict[str, str]:
        url = self.proxy.url.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:")
        # These configure the proxy's way to the Brain, and hold secrets.
        own = ("VANCE_HEADER", "VANCE_UPSTREAM_PROXY")
        return {name: value for name, value in os.environ.items() if name not in own} | {
            "VANCE_BRAIN_WSBASE": "ws" + url.removeprefix("http"),
            "VANCE_BRAIN_HTTPBASE": url,
            "BRAIN_PORT": url.rpartition(":")[2],
            "VANCE_INSPECT_URL": url,
            "VANCE_INSPECT_CONTROL": os.path.abspath(self.proxy.control.path),
        }

    async def _final_status(self) -> Status:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + _LINGER_SECONDS
        while (status := await self.proxy.control.status()).connections and loop.time() < deadline:
            await asyncio.sleep(0.02)
        return status

    def _journal(self) -> Iterator[JournalItem]:
        tail = Tail(self.proxy.journal.fileno())
        while lines := tail.lines():
            yield from filter(None, map(read_journal_line, lines))

    def _report(self) -> Report:
        events = 0
        for item in self._journal():
            if isinstance(item, Entry):
                events = item.number
                self._outcome.add(item)
            else:
                self._outcome.take(item)
        name = self.proxy.settings.record or "run"
        return Report(name, events, self._outcome.findings(), self._outcome.interruptions())


def _why_no_traffic(address: str) -> str:
    folders = (".vancetope", os.environ.get("VANCE_HOME") or os.path.expanduser("~/.vancetope"))
    folder = next(filter(os.path.isdir, folders), "")
    file = os.path.join(folder, "project.eddie.yaml")
    opening = f"no traffic reached the proxy on {address}."
    if folder and os.path.isfile(file):
        return (
            f"{opening} If the command is foot, brain.wsBase and brain.httpBase in {file} override "
            "VANCE_BRAIN_WSBASE and VANCE_BRAIN_HTTPBASE: take them out"
        )
    return (
        f"{opening} The command must take the Brain's address from VANCE_BRAIN_WSBASE and "
        "VANCE_BRAIN_HTTPBASE, BRAIN_PORT or VANCE_INSPECT_URL; for foot, brain.wsBase and "
        "brain.httpBase in a project.eddie.yaml override them"
    )
