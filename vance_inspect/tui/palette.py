"""The workbench's actions in the command palette."""

from collections.abc import Callable, Iterator
from functools import partial

from textual.binding import Binding
from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.content import Content

from vance_inspect.tui.browser import Browser
from vance_inspect.tui.keys import KEYS, Key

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
        """The open tab's own actions, then the workbench's."""
        bench = self.screen
        assert isinstance(bench, Browser)
        for binding in bench.pane.BINDINGS:
            if isinstance(binding, Binding) and binding.tooltip:
                key = Key(binding.key, binding.action, binding.tooltip)
                yield key, partial(self.app.run_action, key.action, bench.pane)
        for key in KEYS:
            if key.key != ":" and bench.check_action(key.action.partition("(")[0], ()):
                yield key, partial(self.app.run_action, key.action, bench)


def _shown(key: Key, title: Content) -> Content:
    return Content.assemble((f"{key.key[:3]:>3}  ", "bold $primary"), title)
