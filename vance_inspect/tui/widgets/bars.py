"""The tabs on top and the keys at the bottom: a line of things to click, as many as fit."""

from collections.abc import Sequence

from rich.cells import cell_len
from textual import events

from vance_inspect.tui.drawing.lines import Span
from vance_inspect.tui.widgets.caption import Caption


class _Bar(Caption):
    def __init__(self) -> None:
        super().__init__()
        self._edges: list[tuple[int, str]] = []

    def offer(self, items: Sequence[tuple[list[Span], str]]) -> None:
        """Each item has its words, and the key that a click on them stands for."""
        spans, edge, self._edges = [], 0, []
        for words, key in items:
            edge += sum(cell_len(text) for text, _ in words)
            if edge <= self.app.size.width + 1:
                spans += words
                self._edges.append((edge, key))
        self.show(*spans, layout=False)

    def key_at(self, event: events.Click) -> str | None:
        return next((key for edge, key in self._edges if event.x < edge), None)


class TabBar(_Bar):
    def mark(self, titles: Sequence[str], active: str) -> None:
        self.offer(
            [
                (
                    [(f"[{n} {title}]", "tab") if title == active else (f" {n} {title} ", "plain")],
                    title,
                )
                for n, title in enumerate(titles, 1)
            ]
        )

    async def on_click(self, event: events.Click) -> None:
        if title := self.key_at(event):
            await self.screen.run_action(f"tab('{title.lower()}')")


class KeyBar(_Bar):
    """Textual's footer cuts its last key in half, and is rebuilt at every change of focus."""

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.on_resize())

    def on_resize(self) -> None:
        shown = [each.binding for each in self.screen.active_bindings.values() if each.binding.show]
        self.offer(
            [
                (
                    [
                        (f" {self.app.get_key_display(b)} ", "heading"),
                        (f"{b.description} ", "plain"),
                    ],
                    b.key,
                )
                for b in shown
            ]
        )

    def on_click(self, event: events.Click) -> None:
        if key := self.key_at(event):
            self.app.simulate_key(key)
