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
from vance_inspect.client.client import BindError, Client
from vance_inspect.client.loop_thread import LoopThread
from vance_inspect.inspection.describe import summary
from vance_inspect.inspection.entry import Entry
from vance_inspect.protocol.text import count, visible
from vance_inspect.report.events import EventLines, to_json_line

_HOLD_SECONDS = 1
"""So long a request's JSON line waits for its reply, which may change the verdict on it."""
_MARGIN = " " * 20


class Sending:
    def __init__(self, client: Client, output: str) -> None:
        self._client, self._as_json = client, output == "jsonl"
        self._lines = EventLines(painter())
        self._entries: asyncio.Queue[Entry | None] = asyncio.Queue()
        self._texts: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._failures: list[str] = []
        self._refused = False
        client.log.on_entry = self._entries.put_nowait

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
            self._client.log.close()
            problems = [f for f in self._client.log.outcome.findings() if f.at_least("warning")]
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
            await self._client.open(given["project"], given["session"], given["takeover"])
            await self._talk(frames, raw)
            await self._client.wait(lambda: False, given["wait"])
        except BindError as error:
            self._failures.append(str(error))
        finally:
            try:
                await self._client.close()
            finally:
                self._entries.put_nowait(None)
                await rendering

    async def _talk(self, frames: list[str], raw: bool) -> None:
        client = self._client
        for done, text in enumerate(frames):
            sent = await client.exchange(text, raw=raw)
            if sent.entry is None:
                left = count(len(frames) - done, "frame")
                self._failures.append(f"{left} not sent: {client.ending}")
                return
            if sent.entry.awaits and sent.reply is None:
                self._failures.append(f"#{sent.entry.number} is unanswered: {client.explain(sent)}")
            self._refused |= sent.refused

    async def _render(self) -> None:
        while entry := await self._entries.get():
            if not self._as_json:
                self._texts.put(self._lines.entry(entry) + _in_full(entry))
            elif entry.number:
                await self._client.settled(entry.number, _HOLD_SECONDS)
                self._texts.put(to_json_line(self._client.log.outcome.apply(entry)))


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
