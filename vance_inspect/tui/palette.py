"""The main screen's actions in the command palette."""

from collections.abc import Callable, Iterator
from functools import partial

from textual.binding import Binding
from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.content import Content

from vance_inspect.tui.journal_screen import JournalScreen
from vance_inspect.tui.keys import KEYS, Key
from vance_inspect.tui.panes.pane import Pane

_Action = tuple[Key, Callable[[], object]]


class Actions(Provider):
    async def discover(self) -> Hits:
        for key, run in self._available():
            yield DiscoveryHit(_shown(key, Content(key.title)), run, key.title)

    async def search(self, query: str) -> Hits:
        matcher = self.matcher(query)
        for key, run in self._available():
            if score := matcher.match(key.title):
                yield Hit(score, _shown(key, matcher.highlight(key.title)), run, key.title)

    def _available(self) -> Iterator[_Action]:
        """The open tab's own actions, the main screen's, then those of the other tabs."""
        main = self.screen
        assert isinstance(main, JournalScreen)
        yield from _actions_of(main, main.pane)
        for key in KEYS:
            if key.key != ":" and main.check_action(key.action.partition("(")[0], ()):
                yield key, partial(self.app.run_action, key.action, main)
        for pane in main.panes:
            if pane is not main.pane:
                yield from _actions_of(main, pane)


def _actions_of(main: JournalScreen, pane: Pane) -> Iterator[_Action]:
    async def run(action: str) -> None:
        main.action_tab(pane.id or "")
        await main.app.run_action(action, pane)

    for binding in pane.BINDINGS:
        if isinstance(binding, Binding) and binding.tooltip:
            yield Key(binding.key, binding.action, binding.tooltip), partial(run, binding.action)


def _shown(key: Key, title: Content) -> Content:
    return Content.assemble((f"{key.key[:3]:>3}  ", "bold $primary"), title)
