"""The main screen: `JournalScreen`, and the actions that save, send or change something."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

from textual.binding import BindingType

from vance_inspect.errors import InspectError
from vance_inspect.protocol.text import count
from vance_inspect.proxy.control.messages import OpenConnection
from vance_inspect.tui import clipboard, keys
from vance_inspect.tui.dialogs import saving
from vance_inspect.tui.dialogs.composer import Composer, Draft
from vance_inspect.tui.dialogs.faults import close_form, fault_form
from vance_inspect.tui.dialogs.form import Answers, Form, FormField, whole_number
from vance_inspect.tui.dialogs.help import Help
from vance_inspect.tui.drawing.events import exact_text
from vance_inspect.tui.journal_screen import JournalScreen
from vance_inspect.tui.palette import Actions
from vance_inspect.tui.panes.faults import FaultsPane
from vance_inspect.tui.panes.findings import FindingsPane
from vance_inspect.tui.panes.pane import Pane
from vance_inspect.tui.slicing import SLICER
from vance_inspect.tui.sources import LiveSource, Source
from vance_inspect.tui.toasts import attempt, explaining

if TYPE_CHECKING:
    from vance_inspect.tui.replay_source import ReplaySource


class MainScreen(JournalScreen):
    BINDINGS: ClassVar[list[BindingType]] = keys.bindings()
    COMMANDS = {Actions}  # noqa: RUF012

    def __init__(self, source: Source, *extra: Pane) -> None:
        self._faults = FaultsPane(source) if isinstance(source, LiveSource) else None
        super().__init__(source, *(extra if self._faults is None else [self._faults]))
        self.replay_answers: dict[str, str] = {}
        """What the next replay's form starts from. No secret is among them."""
        self._draft = Draft()

    @property
    def live(self) -> LiveSource:
        assert isinstance(self.source, LiveSource)
        if not self.source.alive:
            raise InspectError("The proxy has ended; s still saves what was seen")
        return self.source

    def _open_connections(self) -> list[OpenConnection]:
        """The selected event's connection comes first."""
        if not (connections := self.live.status.connections):
            raise InspectError("No client is connected to the proxy")
        wanted = self.index.list_row(self.pane.event).connection if self.pane.event else None
        ordered = sorted(connections, key=lambda each: each.number != wanted)
        if wanted not in (None, chosen := ordered[0].number):
            self.notify(f"c{wanted} is closed, so c{chosen} is chosen instead.", severity="warning")
        return ordered

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "filter":  # Textual would take a slash in the filter for this key.
            return self.focused is not self.frames.bar.input
        if action == "last_tab":
            return self.panes[-1].id != "statistics"
        return action not in keys.LIVE_ACTIONS or isinstance(self.source, LiveSource)

    def action_help(self) -> None:
        self.app.push_screen(Help(self.panes, live=isinstance(self.source, LiveSource)))

    async def action_leave(self) -> None:
        await self.app.run_action("quit")

    def confirm_leaving(self, sources: list[Source], leave: Callable[[], object]) -> None:
        async def confirmed(_: Answers) -> None:
            self.app.call_later(leave)

        unsaved = sum(source.unsaved_comments for source in sources)
        if any(source.saving for source in sources):
            note = "A save is under way, and would be cancelled."
        elif held := sum(len(s.status.held) for s in sources if isinstance(s, LiveSource)):
            note = f"{count(held, 'held frame')} would be dropped."
        elif unsaved:
            note = f"{count(unsaved, 'comment')} would be lost. To save, cancel and press s."
        else:
            leave()
            return
        self.app.push_screen(Form("Leave?", [], "Leave anyway", confirmed, note, id="leaving"))

    def action_go_to(self) -> None:
        async def go(answers: Answers) -> None:
            number = whole_number(answers["number"].lstrip("#"), "the event")
            if not 0 < number <= self.index.count:
                raise InspectError(f"the events go from 1 to {self.index.count}")
            self.action_reveal(number)

        self.app.push_screen(Form("Go to an event", [FormField("number", "Number")], "Go", go))

    def action_comment(self) -> None:
        if number := self.selected():
            self.app.push_screen(saving.comment_form(self.source, number))

    def action_copy(self) -> None:
        if number := self.selected():
            attempt(self, clipboard.copy(self.app, exact_text(self.index.entry(number))))

    def action_write(self) -> None:
        if number := self.selected():
            self.app.push_screen(saving.frame_form(self.source, number))

    def action_record(self) -> None:
        with explaining(self):
            attempt(self, saving.toggle_recording(self.live))

    def action_save(self) -> None:
        attempt(self, saving.save_all(self.source))

    def action_export(self) -> None:
        self.app.push_screen(saving.export_form(self.source, self.frames.options, self.pane.event))

    def action_inject(self, from_selected: bool) -> None:
        with explaining(self):
            connections = self._open_connections()
            if from_selected:
                if not (number := self.selected()):
                    return
                self._draft = Draft.of(self.index.entry(number))
            self.app.push_screen(Composer(self.live, connections, self._draft), self._composed)

    def action_fault(self) -> None:
        with explaining(self):
            self.app.push_screen(fault_form(self.live, self.pane.event))

    def action_release(self, every: bool) -> None:
        assert self._faults is not None
        self._faults.release(every=every, chosen=self.pane is self._faults)

    def action_close_connection(self) -> None:
        with explaining(self):
            self.app.push_screen(close_form(self.live, self._open_connections()))

    def action_replay(self) -> None:
        from vance_inspect.tui.dialogs.replaying import replay_form

        self.app.push_screen(replay_form(self))

    def action_reproduce(self) -> None:
        from vance_inspect.tui.dialogs.replaying import reproduce_form

        event = self.pane.event
        if not (event and self.index.findings_of(event)):
            self.notify("Select a finding first: n goes to the next one.", severity="warning")
            return
        rule = self.pane.rule if isinstance(self.pane, FindingsPane) else None
        self.app.push_screen(reproduce_form(self, event, rule))

    def show_replay(self, run: "ReplaySource[Any]", result: Pane) -> None:
        self.app.switch_screen(ReplayScreen(run, result))

    def _composed(self, event: int | None) -> None:
        if event and not self.frames.list.following:
            self.index.advance(SLICER.deadline())
            self.action_reveal(min(event, self.index.count))


class ReplayScreen(MainScreen):
    """Shows the new run as it arrives, and then the pane with its result."""

    def __init__(self, source: "ReplaySource[Any]", result: Pane) -> None:
        super().__init__(source, result)
        self._replay, self._ended = source, False

    def sync(self) -> None:
        if self._replay.result and not self._ended and self.is_active:
            self._ended = True
            if self.frames.list.following and self.pane is self.frames:
                self.action_last_tab()
            else:
                self.notify("The replay has ended. Tab 6 has the result.")
        super().sync()

    async def action_leave(self) -> None:
        self.confirm_leaving([self.source], self.app.pop_screen)

    async def on_unmount(self) -> None:
        await self._replay.close()
