"""Replaying what is on the screen against a Brain, in a workbench of its own."""

from collections.abc import Callable
from dataclasses import replace

from vance_inspect.client.gateway import Gateway
from vance_inspect.client.login import Login
from vance_inspect.client.target import Target
from vance_inspect.errors import InspectError
from vance_inspect.protocol.text import quote
from vance_inspect.proxy.settings import parse_brain
from vance_inspect.recording.events import Event
from vance_inspect.replay.client.options import Options, Progress
from vance_inspect.replay.client.run import replay
from vance_inspect.replay.compare.comparison import Comparison
from vance_inspect.tui.dialogs.form import Answers, Ask, Form
from vance_inspect.tui.panes.differences import DifferencesPane
from vance_inspect.tui.replay_source import ReplaySource
from vance_inspect.tui.sources import Source
from vance_inspect.tui.workbench import Workbench

Credentials = dict[str | None, str | Login]

_FILES = ("ca_cert", "client_cert")


class ReplayBench(Workbench):
    """Shows the new run as it arrives, and then the differences."""

    def __init__(self, source: ReplaySource, recorded: Source) -> None:
        super().__init__(source, DifferencesPane(source, recorded.index))
        self._replay, self._compared = source, False

    def sync(self) -> None:
        if self._replay.comparison and not self._compared and self.is_active:
            self._compared = True
            if self.frames.list.following and self.pane is self.frames:
                self.action_last_tab()
            else:
                self.notify("The replay has ended. Tab 6 has the differences.")
        super().sync()

    async def action_leave(self) -> None:
        self.confirm_leaving([self.source], self.app.pop_screen)

    async def on_unmount(self) -> None:
        await self._replay.close()


def replay_form(bench: Workbench) -> Form:
    source = bench.source

    async def submit(answers: Answers) -> None:
        replaying = await _begin(source, answers)
        try:
            await replaying.begun.wait()
            if replaying.trouble:
                raise InspectError(replaying.trouble)
        except BaseException:
            await replaying.close()
            raise
        bench.replay_answers = {name: answers[name] for name in ("url", "user", *_FILES)}
        bench.app.switch_screen(ReplayBench(replaying, source))

    parts: list[tuple[str, tuple[int, ...]]] = [("Every connection", ())]
    if (event := bench.pane.event) and (chosen := source.index.connections.of(event)):
        parts.append((f"Only c{chosen.number} {chosen.user} {chosen.profile}", (chosen.number,)))
    # A file may be a stranger's, so the URL in it is never offered.
    known = {"url": source.brain}
    known |= bench.replay_answers
    asks = [
        Ask("url", "Brain", known.get("url", ""), "such as http://localhost:9990"),
        Ask("part", "Play", parts),
        Ask(
            "speed",
            "Pace",
            [("What the Brain can feel", None), ("As recorded", 1), ("No pauses", 0)],
        ),
        Ask("password", "Password"),
        Ask("user", "User", known.get("user", ""), "as recorded"),
        Ask("token", "Or a token"),
        Ask("ca_cert", "CA file", known.get("ca_cert", ""), "for a dev certificate"),
        Ask("client_cert", "Client cert", known.get("client_cert", ""), "PEM, with its key"),
        Ask("header", "Header", "", "Name: value, for a gateway"),
        Ask("upstream_proxy", "HTTP proxy", "", "such as http://proxy.example:3128"),
        Ask("insecure", "Do not verify the certificate", False),
        Ask("plaintext", "Allow plain text beyond this machine", False),
    ]
    note = "The client's side is sent again, for real."
    note += " For this run's own Brain, its tokens and options will do." * bool(source.brain)
    return Form("Replay", asks, "Replay", submit, note)


async def _begin(source: Source, answers: Answers) -> ReplaySource:
    target = _target(source, answers)
    credentials = await _credentials(source, target, answers)
    options = Options(speed=answers["speed"], connections=answers["part"])
    events = await source.snapshot(lambda _: None)

    async def play(
        on_event: Callable[[Event], None], on_progress: Callable[[Progress], None]
    ) -> Comparison:
        return await replay(
            events, target, credentials, options, on_event=on_event, on_progress=on_progress
        )

    return ReplaySource(target.base, play)


def _target(source: Source, answers: Answers) -> Target:
    url, header = answers["url"].strip(), answers["header"].strip()
    files = {name: answers[name].strip() or None for name in _FILES}
    proxy = answers["upstream_proxy"].strip()
    gateway = Gateway.of([header] if header else [], proxy, insecure=answers["insecure"], **files)
    own = source.brain
    if own and parse_brain(url).origin == parse_brain(own).origin:
        # Its secrets go to no other Brain. What is typed here takes the place of the same option.
        typed = {name: value for name, value in vars(gateway).items() if value}
        if not header:
            typed.pop("headers", None)
        if not proxy:
            typed.pop("proxy", None)
        gateway = replace(source.gateway, **typed)
    return Target(url, None, gateway, answers["plaintext"])


async def _credentials(source: Source, target: Target, answers: Answers) -> Credentials:
    user, password, token = answers["user"].strip(), answers["password"], answers["token"].strip()
    if token:
        return {None: token}
    if user and not password:
        raise InspectError(f"{quote(user)} needs a password")
    if user:
        return {None: Login(user, password)}
    if password:
        users = {each.user for each in source.index.connections.all if each.user}
        return {name: Login(name, password) for name in users}
    if held := await source.tokens(target.base):
        return dict(held.items())
    raise InspectError("give a password or a token for this Brain")
