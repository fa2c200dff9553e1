"""The screen of `connect`: it shows our own client, which sends what the user composes."""

import asyncio
from collections.abc import Callable, Iterator

from vance_inspect.client.caller import Caller
from vance_inspect.client.clock import now
from vance_inspect.errors import InspectError, explain
from vance_inspect.protocol.catalog import Side
from vance_inspect.proxy.control.messages import Injected, OpenConnection
from vance_inspect.proxy.settings import brain_origin
from vance_inspect.recording.events import LOST, Comment, Event, Frame, Tick
from vance_inspect.tui.dialogs.composer import Composer, Draft
from vance_inspect.tui.dialogs.form import Answers, Form, FormField
from vance_inspect.tui.dialogs.help import Help
from vance_inspect.tui.main_screen import MainScreen
from vance_inspect.tui.sources import PipelineSource, Warn
from vance_inspect.tui.toasts import explaining

_POLL_SECONDS = 0.1
_OWN_ACTIONS = ("inject", "close_connection")


class ClientSource(PipelineSource):
    """Make it before the client opens, so that it sees every event."""

    def __init__(self, client: Caller) -> None:
        super().__init__()
        self.client, self.brain, self.gateway = client, client.target.base, client.target.gateway
        self.name = f"connect → {self.brain}"
        client.log.pipeline.sinks.append(self.write)

    @property
    def recording(self) -> str | None:
        writer = self.client.log.recording
        return writer.name if writer else None

    async def watch(self, warn: Warn) -> None:
        while True:
            client, before = self.client, self.problem
            why = explain(client.failure) if client.failure else client.ending
            self.problem = "" if client.is_open else f"{why}; sending a frame reconnects"
            if self.problem and not before:
                warn(self.problem)
            await asyncio.sleep(_POLL_SECONDS)

    def session_of(self, connection: int) -> str | None:
        return self.client.session

    async def send(self, to: Side, text: str, connection: int, raw: bool) -> Injected:
        if not self.client.is_open:
            await self.client.open()
        sent = await self.client.exchange(text, raw=raw)
        entry, reply = sent.entry, sent.reply_entry
        return Injected(
            self.client.number,
            sent.text,
            entry.number if entry else None,
            bool(entry and entry.awaits),
            reply.event.text if reply and isinstance(reply.event, Frame) else None,
            reply.number if reply else None,
            not self.client.is_open,
        )

    async def tokens(self, url: str) -> dict[str, str]:
        user, token = self.client.user, self.client.token
        own = brain_origin(url) == brain_origin(self.brain)
        return {user: token} if own and user and token else {}

    async def comment(self, text: str, event: int) -> None:
        self.client.log.pipeline.feed(Comment(now(), text, event))
        self.unsaved_comments += not self.recording

    async def snapshot(self, on_progress: Callable[[float], None]) -> Iterator[Event]:
        self.client.log.pipeline.feed(Tick(now()))
        return await super().snapshot(on_progress)


class ClientComposer(Composer):
    """There is one connection and one direction, so neither is asked for."""

    HEADING = "Send a frame"
    DEFAULT_CSS = "ClientComposer #to, ClientComposer #connection { display: none; }"


class ClientScreen(MainScreen):
    source: ClientSource

    def on_mount(self) -> None:
        self.call_after_refresh(self.action_inject, False)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action in _OWN_ACTIONS or super().check_action(action, parameters)

    def action_help(self) -> None:
        self.app.push_screen(Help(self.panes, live=False, also=_OWN_ACTIONS))

    def action_inject(self, from_selected: bool) -> None:
        with explaining(self):
            if from_selected:
                if not (number := self.selected()):
                    return
                if (copy := Draft.of(self.index.entry(number))).to != "brain":
                    raise InspectError(
                        f"#{number} was sent by the Brain; only a client's frame can be sent"
                    )
                self._draft = copy
            own = OpenConnection(self.source.client.number, None, None, None)
            self.app.push_screen(ClientComposer(self.source, [own], self._draft), self._composed)

    def action_close_connection(self) -> None:
        async def close(answers: Answers) -> None:
            await self.source.client.close(LOST if answers["cut"] else 1000)

        fields = [FormField("cut", "Cut it, without a close frame", False)]
        self.app.push_screen(Form("Close the connection", fields, "Close", close))
