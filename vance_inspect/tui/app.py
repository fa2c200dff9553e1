"""The Textual app: themes, toasts and quitting. The rest is in `main_screen`."""

import os
from typing import Any, ClassVar

from textual import events
from textual.app import App
from textual.binding import Binding, BindingType
from textual.worker import WorkerFailed

from vance_inspect.protocol.text import visible
from vance_inspect.tui import themes
from vance_inspect.tui.main_screen import MainScreen
from vance_inspect.tui.slicing import SLICER
from vance_inspect.tui.sources import Source

_MAX_TOAST = 600


class InspectApp(App[None]):
    TITLE = "vance-inspect"
    CSS_PATH = "styles.tcss"
    COMMANDS: ClassVar[set[Any]] = set()
    NOTIFICATION_TIMEOUT = 4
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "quit", show=False, priority=True)]

    def __init__(self, source: Source, main: type[MainScreen] = MainScreen) -> None:
        plain = "NO_COLOR" in os.environ
        super().__init__(ansi_color=plain)  # Or else Textual turns the colours into greys.
        self.source, self._main_class = source, main
        self.failure: BaseException | None = None
        self.animation_level = "none"
        for name in (themes.DARK, themes.LIGHT, themes.NO_COLOUR):
            self.register_theme(themes.textual_theme(name))
        self.theme = themes.NO_COLOUR if plain else themes.remembered()

    def get_default_screen(self) -> MainScreen:
        self.main = self._main_class(self.source)
        return self.main

    async def on_event(self, event: events.Event) -> None:
        if isinstance(
            event, events.Key | events.MouseDown | events.MouseScrollDown | events.MouseScrollUp
        ):
            SLICER.pause_for_key()
        await super().on_event(event)

    def notify(self, message: str, **options: Any) -> None:
        """Messages cite traffic, so none is read as markup."""
        options["markup"] = False
        super().notify(visible(message[:_MAX_TOAST]), **options)

    def _handle_exception(self, error: Exception) -> None:
        """Textual would print a traceback with every local variable, tokens among them.

        It has no public way to stop that. These two are the only private names of it that we use.
        """
        super()._handle_exception(error)
        self.failure = self.failure or (error.error if isinstance(error, WorkerFailed) else error)
        self._exit_renderables.clear()

    def action_switch_theme(self) -> None:
        if self.theme == themes.NO_COLOUR:
            self.notify("NO_COLOR is set, so the terminal's own colours stay.")
            return
        self.theme = themes.LIGHT if self.theme == themes.DARK else themes.DARK
        themes.remember(self.theme)

    async def action_quit(self) -> None:
        if self.screen.id == "leaving":
            self.exit()
        else:
            sources = [each.source for each in self.screen_stack if isinstance(each, MainScreen)]
            self.main.confirm_leaving(sources, self.exit)
