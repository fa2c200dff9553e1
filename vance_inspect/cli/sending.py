"""`send` at work: the client talks in a thread, so that a slow reader of stdout costs no pong."""

import asyncio
import json
import queue
import sys
from collections.abc import Mapping
from textwrap import indent
from typing import Any

import click

from vance_inspect.cli.output import painter
from vance_inspect.client.caller import BindError, Caller
from vance_inspect.client.loop_thread import LoopThread
from vance_inspect.inspection.describe import summary
from vance_inspect.inspection.entry import Entry
from vance_inspect.protocol.text import count, visible
from vance_inspect.report.events import EventLines, to_json_line

_HOLD_SECONDS = 1
"""So long a request's JSON line waits for its reply, which may change the verdict on it."""
_MARGIN = " " * 20


class Sending:
    def __init__(self, caller: Caller, output: str) -> None:
        self._caller, self._as_json = caller, output == "jsonl"
        self._lines = EventLines(painter())
        self._entries: asyncio.Queue[Entry | None] = asyncio.Queue()
        self._texts: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._failures: list[str] = []
        self._refused = False
        caller.log.pipeline.sinks.append(self._entries.put_nowait)

    def run(self, frames: list[str], raw: bool, given: Mapping[str, Any]) -> int:
        """Returns the exit status."""
        thread = LoopThread()
        talking = thread.start(self._talk_and_render(frames, raw, given))
        talking.add_done_callback(lambda _: self._texts.put(None))
        try:
            while (text := self._texts.get()) is not None:
                sys.stdout.write(text)
                if self._texts.empty():
                    sys.stdout.flush()
            talking.result()
        finally:
            thread.stop()
            self._caller.log.close()
            problems = [f for f in self._caller.log.outcome.findings() if f.at_least("warning")]
            status = int(bool(self._refused or self._failures or problems))
            click.get_current_context().meta["status"] = status
        for found in problems if self._as_json else ():
            click.echo(f"#{found.event}: {found.level}: {found.rule}: {found.message}", err=True)
        for failure in self._failures:
            click.echo(f"vance-inspect: {failure}", err=True)
        return status

    async def _talk_and_render(
        self, frames: list[str], raw: bool, given: Mapping[str, Any]
    ) -> None:
        rendering = asyncio.create_task(self._render())
        try:
            await self._caller.open(given["project"], given["session"], given["takeover"])
            await self._talk(frames, raw)
            await self._caller.wait(lambda: False, given["wait"])
        except BindError as error:
            self._failures.append(str(error))
        finally:
            try:
                await self._caller.close()
            finally:
                self._entries.put_nowait(None)
                await rendering

    async def _talk(self, frames: list[str], raw: bool) -> None:
        caller = self._caller
        for done, text in enumerate(frames):
            sent = await caller.exchange(text, raw=raw)
            if sent.entry is None:
                left = count(len(frames) - done, "frame")
                self._failures.append(f"{left} not sent: {caller.ending}")
                return
            if sent.entry.awaits and sent.reply is None:
                self._failures.append(f"#{sent.entry.number} is unanswered: {caller.explain(sent)}")
            self._refused |= sent.refused

    async def _render(self) -> None:
        while entry := await self._entries.get():
            if not self._as_json:
                self._texts.put(self._lines.entry(entry) + _in_full(entry))
            elif entry.number:
                await self._caller.settled(entry.number, _HOLD_SECONDS)
                self._texts.put(to_json_line(self._caller.log.outcome.apply(entry)))


def _in_full(entry: Entry) -> str:
    """What the user has asked for, of which the line has only a summary."""
    if entry.sender != "brain" or entry.is_keep_alive:
        return ""
    message, text = entry.message, ""
    if entry.request is not None and message.data:
        text = json.dumps(message.data, indent=2, ensure_ascii=False)
    elif "stores-message" in entry.traits:
        text = message.text("content") or ""
        text = "" if text in summary(entry) else text
    return text and indent(visible(text, lines=True), _MARGIN) + "\n"
