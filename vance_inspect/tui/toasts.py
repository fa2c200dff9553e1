"""Toasts that report how an action went."""

from collections.abc import Awaitable, Iterator
from contextlib import contextmanager

from textual.widget import Widget

from vance_inspect.errors import InspectError
from vance_inspect.tui.drawing.lines import sentence

WARNING_SECONDS = 15
_MAX_WARNINGS = 3


@contextmanager
def explaining(owner: Widget) -> Iterator[None]:
    try:
        yield
    except InspectError as error:
        owner.notify(sentence(error), severity="error")


def attempt(owner: Widget, work: Awaitable[str | None]) -> None:
    """Do it in the background; what it returns, or fails with, becomes a toast."""

    async def run() -> None:
        with explaining(owner):
            if outcome := await work:
                owner.notify(outcome)

    owner.run_worker(run())


class Warnings:
    """Shows a few warnings at a time. Of the rest, it later gives the number and the last."""

    def __init__(self, owner: Widget) -> None:
        self._owner = owner
        self._shown: list[str] = []
        self._folded, self._last = 0, ""

    def show(self, message: str) -> None:
        if message in self._shown or len(self._shown) >= _MAX_WARNINGS:
            self._folded, self._last = self._folded + 1, message
            return
        if not self._shown:
            self._owner.set_timer(WARNING_SECONDS, self._show_folded)
        self._shown.append(message)
        self._owner.notify(message, severity="warning", timeout=WARNING_SECONDS)

    def _show_folded(self) -> None:
        folded, self._folded, self._shown = self._folded, 0, []
        if folded:
            self.show(
                f"{folded:,} more warnings; the last: {self._last}" if folded > 1 else self._last
            )
