"""The workbench's actions in the command palette."""

from collections.abc import Callable, Iterator
from functools import partial

from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.content import Content

from vance_inspect.tui.keys import KEYS, Key


class Actions(Provider):
    async def discover(self) -> Hits:
        for key in self._available():
            yield DiscoveryHit(_shown(key, Content(key.title)), self._runner(key), key.title)

    async def search(self, query: str) -> Hits:
        matcher = self.matcher(query)
        for key in self._available():
            if score := matcher.match(key.title):
                title = _shown(key, matcher.highlight(key.title))
                yield Hit(score, title, self._runner(key), key.title)

    def _available(self) -> Iterator[Key]:
        for key in KEYS:
            if key.key != ":" and self.screen.check_action(key.action.partition("(")[0], ()):
                yield key

    def _runner(self, key: Key) -> Callable[[], object]:
        return partial(self.app.run_action, key.action, self.screen)


def _shown(key: Key, title: Content) -> Content:
    return Content.assemble((f"{key.key[:3]:>3}  ", "bold $primary"), title)
