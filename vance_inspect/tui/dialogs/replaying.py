"""The forms that replay or reproduce what is on the screen against a Brain."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from typing import Any, Protocol

from vance_inspect.client.gateway import Gateway
from vance_inspect.client.login import Login, Logins
from vance_inspect.client.target import Target
from vance_inspect.errors import InspectError
from vance_inspect.protocol.text import quote
from vance_inspect.proxy.settings import parse_brain
from vance_inspect.recording.events import Event
from vance_inspect.replay.compare.comparison import Comparison
from vance_inspect.replay.options import Options
from vance_inspect.replay.reproduce.run import reproduce
from vance_inspect.replay.reproduce.selector import BugSelector
from vance_inspect.replay.reproduce.verdict import Reproduction
from vance_inspect.replay.run import replay
from vance_inspect.tui.dialogs.form import Answers, Form, FormField
from vance_inspect.tui.panes.differences import DifferencesPane
from vance_inspect.tui.panes.pane import Pane
from vance_inspect.tui.panes.verdict import VerdictPane
from vance_inspect.tui.replay_source import OnEntry, OnProgress, ReplaySource
from vance_inspect.tui.sources import Source

Credentials = dict[str | None, str | Login]

_FILES = ("ca_cert", "client_cert")
_PERMISSIONS = ("rest", "allow_writes", "in_place", "keep_sessions")


class Opener(Protocol):
    """The screen from which a replay starts."""

    source: Source
    pane: Pane
    replay_answers: dict[str, str]

    def show_replay(self, run: ReplaySource[Any], result: Pane) -> None: ...


def replay_form(main: Opener) -> Form:
    source = main.source

    async def submit(answers: Answers) -> None:
        events, logins = await _prepare(source, answers)
        options = replace(_options(answers), speed=answers["speed"], connections=answers["part"])

        async def play(on_entry: OnEntry, on_progress: OnProgress) -> Comparison:
            return await replay(events, logins, options, on_entry=on_entry, on_progress=on_progress)

        run = ReplaySource(logins, play)
        await _show(main, run, DifferencesPane(run, source.index), answers)

    parts: list[tuple[str, tuple[int, ...]]] = [("Every connection", ())]
    if (event := main.pane.event) and (chosen := source.index.connections.by_event[event]):
        parts.append((f"Only c{chosen.number} {chosen.user} {chosen.profile}", (chosen.number,)))
    paces = [("Only delays that can cause timeouts", None), ("As recorded", 1), ("No pauses", 0)]
    own = [FormField("part", "Play", parts), FormField("speed", "Pace", paces)]
    return _form(main, "Replay", own, submit, "The client's side is sent again, for real.")


def reproduce_form(main: Opener, event: int, rule: str | None) -> Form:
    """For the finding of this rule on this event, or else for the event's errors and warnings."""

    async def submit(answers: Answers) -> None:
        old, _, new = answers["map"].strip().partition("=")
        if bool(old) != bool(new):
            raise InspectError("a name is mapped as OLD=NEW")
        events, logins = await _prepare(main.source, answers)
        options = replace(_options(answers), names={old: new} if old else {})
        selector = BugSelector([rule] if rule else [], event)

        async def play(on_entry: OnEntry, on_progress: OnProgress) -> Reproduction:
            given = main.source.name, events, logins, options, selector
            result = await reproduce(*given, on_entry=on_entry, on_progress=on_progress)
            if not result.tries:
                raise InspectError(result.reason)
            return result

        run = ReplaySource(logins, play)
        await _show(main, run, VerdictPane(run), answers)

    own = [
        FormField(
            "map", "Map a name", main.replay_answers.get("map", ""), "OLD=NEW, such as a project's"
        )
    ]
    note = f"Is {rule or 'the finding'} at #{event} still there? "
    note += "What led to it is sent again, for real."
    return _form(main, "Reproduce", own, submit, note)


def _form(
    main: Opener,
    verb: str,
    own: list[FormField],
    submit: Callable[[Answers], Awaitable[None]],
    note: str,
) -> Form:
    # A file may be a stranger's, so the URL in it is never offered.
    known = {"url": main.source.brain} | main.replay_answers
    fields = [
        FormField("url", "Brain", known.get("url", ""), "such as http://localhost:9990"),
        *own,
        FormField("password", "Password"),
        FormField("user", "User", known.get("user", ""), "as recorded"),
        FormField("token", "Or a token"),
        FormField("rest", "Send the recorded REST writes too", False),
        FormField("allow_writes", "Send frames that change data outside its sessions", False),
        FormField("in_place", "Use the recorded sessions, not new ones", False),
        FormField("keep_sessions", "Leave its new sessions open", False),
    ]
    gateway = [
        FormField("ca_cert", "CA file", known.get("ca_cert", ""), "for a dev certificate"),
        FormField("client_cert", "Client cert", known.get("client_cert", ""), "PEM, with its key"),
        FormField("header", "Header", "", "Name: value, for a gateway"),
        FormField("upstream_proxy", "HTTP proxy", "", "such as http://proxy.example:3128"),
        FormField("insecure", "Do not verify the certificate", False),
        FormField("allow_plaintext", "Allow plain text beyond this machine", False),
    ]
    fields += [replace(field, gateway=True) for field in gateway]
    if main.source.brain:
        note += " The Brain of this run needs no password: its tokens and options are reused."
    return Form(verb, fields, verb, submit, note)


def _options(answers: Answers) -> Options:
    return Options(**{name: answers[name] for name in _PERMISSIONS})


async def _prepare(source: Source, answers: Answers) -> tuple[Iterable[Event], Logins]:
    target = _target(source, answers)
    credentials = await _credentials(source, target, answers)
    return await source.snapshot(lambda _: None), Logins(target, credentials)


async def _show(main: Opener, run: ReplaySource[Any], result: Pane, answers: Answers) -> None:
    """Waits until the run has begun, so that a refusal is shown in the form."""
    try:
        await run.begun.wait()
        if run.problem:
            raise InspectError(run.problem)
    except BaseException:
        await run.close()
        raise
    main.replay_answers = {
        name: answers[name] for name in ("url", "user", "map", *_FILES) if name in answers
    }
    main.show_replay(run, result)


def _target(source: Source, answers: Answers) -> Target:
    url, header = answers["url"].strip(), answers["header"].strip()
    if not url:
        raise InspectError("give the Brain's URL, such as http://localhost:9990")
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
    return Target(url, None, gateway, answers["allow_plaintext"])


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
