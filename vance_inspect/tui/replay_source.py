"""A replay as a source: its entries are journalled as they arrive."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from vance_inspect.client.login import Logins
from vance_inspect.errors import InspectError
from vance_inspect.inspection.entry import Entry
from vance_inspect.protocol.text import clip
from vance_inspect.recording.events import Frame
from vance_inspect.replay.options import Progress
from vance_inspect.tui.drawing.lines import sentence
from vance_inspect.tui.sources import PipelineSource, Warn

T = TypeVar("T")
OnEntry = Callable[[Entry], None]
OnProgress = Callable[[Progress], None]
Play = Callable[[OnEntry, OnProgress], Awaitable[T]]


class ReplaySource(PipelineSource, Generic[T]):
    def __init__(self, logins: Logins, play: Play[T]) -> None:
        super().__init__()
        self.name, self.activity = f"replay → {logins.target.base}", "replaying"
        self._logins = logins
        self.result: T | None = None
        self.begun = asyncio.Event()
        """Something has arrived, or it is over."""
        self._playing = asyncio.create_task(self._play(play))

    async def watch(self, warn: Warn) -> None:
        await asyncio.wait([self._playing])
        if self.problem:
            warn(self.problem)
        if sessions := self._logins.open_sessions:
            warn(f"the replay has left open: {', '.join(sorted(sessions))}")

    def cancel(self) -> None:
        self._playing.cancel()

    async def close(self) -> None:
        self.cancel()
        await asyncio.wait([self._playing])
        self._journal.close()

    async def _play(self, play: Play[T]) -> None:
        try:
            self.result = await play(self._arrive, self._progress)
        except InspectError as error:
            self.problem = sentence(error)
        except asyncio.CancelledError:
            self.problem = "the replay was cancelled"
            raise
        finally:
            self.activity, self.grows = "", False
            self.begun.set()

    def _arrive(self, entry: Entry) -> None:
        self.write(entry)
        if isinstance(entry.event, Frame):
            self.begun.set()

    def _progress(self, progress: Progress) -> None:
        left = f"{progress.seconds_left:.0f} s left: " if progress.seconds_left else ""
        self.activity = f"{progress.done}/{progress.total} {left}{clip(progress.text, 36)}"
