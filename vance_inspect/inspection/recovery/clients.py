"""Finds the recovery that a login, an upgrade, a bind or a REST call belongs to.

The same client is the same user, profile and name. Several tabs share all three, so a new
connection goes to any of them that is away, and is reassigned when its bind names the session.
"""

import re
from collections.abc import Sequence
from functools import partial
from urllib.parse import unquote

from vance_inspect.conversation.connection import ConnectionState
from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.conversation.window import SHARED_WINDOW, Window
from vance_inspect.inspection.deadlines import Deadlines, Timer
from vance_inspect.inspection.ledger import Ledger
from vance_inspect.inspection.recovery.client_view import ClientView
from vance_inspect.inspection.recovery.interruption import Interruption
from vance_inspect.inspection.recovery.progress import InterruptionCause, RecoveryProgress
from vance_inspect.inspection.recovery.recovery import Recovery
from vance_inspect.protocol.handshake import Hello, read_hello
from vance_inspect.recording.events import FaultStart, Http

FOLLOWED = 200
"""How many recoveries are followed at once."""

_ROUTE = re.compile(
    r"[^?#]*?/brain/[^/?#]+/(?:(?P<login>access/(?P<user>[^/?#]+)|refresh)|(?P<logout>logout)"
    r"|sessions/(?P<session>[^/?#]+)/messages|[^?#]*)/?(?:[?#]|$)"
)


class Clients:
    def __init__(self, ledger: Ledger, deadlines: Deadlines) -> None:
        self.changed: dict[int, Interruption] = {}
        """By event: those that are new or changed since the pipeline last emptied it."""
        self.by_connection: dict[ClientView, Recovery] = {}
        self.abandoned: Window[str | None, ClientView] = Window(FOLLOWED)
        """By session: connections that the client dropped after the user had stalled them."""
        self._ledger, self._deadlines = ledger, deadlines
        self._followed: list[Recovery] = []
        self._callers: Window[tuple[str | None, bool], None] = Window(SHARED_WINDOW)
        """Who has made REST calls: the user, and whether from a browser."""
        self._logins: Window[str | None, int] = Window(SHARED_WINDOW)

    def last_login(self, user: str | None) -> int:
        """The event of the user's latest attempt; 0 without one."""
        users = self._logins if user is None else (None, user.lower())
        return max((self._logins.get(each, 0) for each in users), default=0)

    def interrupt(self, on: ClientView, cause: InterruptionCause) -> Recovery:
        """A recovery that is still under way on the connection goes on, with its open steps."""
        recovery = self.by_connection.get(on)
        if recovery and recovery.progress.open and not recovery.progress.is_closed:
            recovery.progress.interrupt_again(cause)
            return recovery
        self.release(on)
        recovery = Recovery(RecoveryProgress(cause, self._ledger, self._issue), self._deadlines, on)
        recovery.rest_is_seen = partial(self._rest_is_seen, on.connection)
        self.by_connection[on] = recovery
        self._followed.append(recovery)
        if len(self._followed) > FOLLOWED:
            self._drop(self._followed[0], f"only the latest {FOLLOWED} are followed")
        return recovery

    def lose(self, on: ClientView, cause: InterruptionCause) -> None:
        """The connection has ended against the client's will."""
        recovery = self.interrupt(on, cause)
        del self.by_connection[on]
        recovery.lose(on)
        recovery.progress.publish()

    def left(self, on: ClientView, *, for_good: bool) -> None:
        """The client has closed the connection. It may be about to try its bind on a new one."""
        recovery, why_undecided = self.by_connection.get(on), "the client left"
        may_go_on = recovery and not (for_good or recovery.progress.failures)
        if recovery and may_go_on and recovery.progress.open.keys() & {"bind", "tools"}:
            del self.by_connection[on]
            recovery.leave(why_undecided)
            stays_away = Timer(partial(self._drop_if_away, recovery, why_undecided), "anything")
            self._deadlines.add(self._deadlines.now + 1000 * on.clock.limits.recovery, stays_away)
            recovery.progress.publish()
        self.release(on, why_undecided)

    def release(self, on: ClientView, why_undecided: str = "it was interrupted again") -> None:
        """Stop following the recovery on this connection."""
        if recovery := self.by_connection.get(on):
            self._drop(recovery, why_undecided)

    def upgraded(self, on: ClientView, handshake: LinkedEvent) -> None:
        away = [each for each in self._away() if is_same_client(each.former, on.connection)]
        if on.connection.closed:
            self._attempted(away, handshake, handshake.at, failed=True)
        elif away:
            # One that needs no session goes first, since no bind will ever show its connection.
            chosen = min(reversed(away), key=lambda r: (r.progress.is_closed, bool(r.session)))
            self._assign(chosen, on, handshake)

    def binding(self, on: ClientView, session: str | None, frame: LinkedEvent) -> bool:
        """Give the connection to the recovery that wants this session. False if there is none."""
        own = self.by_connection.get(on)
        if session is None or (own and own.session == session):
            return session is not None
        wanting = (r for r in self._followed if r.session == session and "bind" in r.progress.open)
        if not (
            right := next((r for r in wanting if is_same_client(r.former, on.connection)), None)
        ):
            return False
        other = right.on
        if other:
            del self.by_connection[other]
        if own and other and not other.bind and "bind" in own.progress.open:
            self._assign(own, other, frame)
        elif own and "bind" in own.progress.open:
            own.await_return()
            own.progress.publish()
        elif own:
            self.release(on)
        self._assign(right, on, frame)
        return True

    def called(self, call: LinkedEvent, http: Http) -> None:
        if not (route := _ROUTE.match(http.url)):
            return
        hello = read_hello(http.url, http.request_headers)
        user = unquote(route["user"]) if route["user"] else hello.user
        caller = (user and user.lower(), _is_browser(hello))
        self._callers.put(caller, None)
        succeeded = 200 <= (http.status or 0) < 400
        own = [each for each in self._followed if _may_be(each.former.user, user)]
        away = [each for each in own if each.on is None]
        if route["login"]:
            self._logins.put(caller[0], call.number)
            self._attempted(away, call, http.at + http.duration_ms, failed=not succeeded)
        elif route["logout"]:
            for recovery in away:
                self._drop(recovery, "the user logged out")
        elif route["session"] and succeeded and http.method.upper() == "GET":
            for recovery in own:
                same_kind = _is_browser(recovery.former.hello) == caller[1]
                if same_kind and recovery.session == unquote(route["session"]):
                    recovery.fetched(call)
                    recovery.progress.publish()

    def kept_waiting(self, fault: FaultStart) -> None:
        """A request that a fault keeps waiting is recorded, and timed again, when that ends."""
        if fault.subject in ("login", "handshake"):
            for recovery in self._away():
                recovery.reconnection.stop_timing()

    def mark_gap(self, *, of_rest: bool = False) -> None:
        """A login or an upgrade may be missing here, or with `of_rest` a fetch of the history."""
        for recovery in self._followed if of_rest else self._away():
            recovery.stop_judging("events are missing")
            recovery.progress.publish()

    def _away(self) -> list[Recovery]:
        return [each for each in self._followed if each.on is None]

    def _attempted(
        self, away: Sequence[Recovery], attempt: LinkedEvent, ended_at: float, *, failed: bool
    ) -> None:
        """One that has given up is taken to be trying again only if no other can be meant."""
        away = [each for each in away if "reconnect" in each.progress.open]
        for recovery in [each for each in away if not each.progress.is_closed] or away:
            recovery.reconnection.attempted(attempt, ended_at, failed=failed)
            recovery.progress.publish()

    def _assign(self, recovery: Recovery, on: ClientView, by: LinkedEvent) -> None:
        self.by_connection[on] = recovery
        since = recovery.progress.cause.event.number
        recovery.returned(on, on.handshake if on.handshake and on.handshake.number > since else by)
        recovery.progress.publish()

    def _drop(self, recovery: Recovery, why_undecided: str) -> None:
        self._followed.remove(recovery)
        if recovery.on:
            self.by_connection.pop(recovery.on, None)
        recovery.stop_judging(why_undecided)
        recovery.progress.publish()

    def _drop_if_away(self, recovery: Recovery, why_undecided: str) -> None:
        if recovery in self._away():
            self._drop(recovery, why_undecided)

    def _rest_is_seen(self, connection: ConnectionState) -> bool:
        browser = _is_browser(connection.hello)
        return any(
            kind == browser and _may_be(user, connection.user) for user, kind in self._callers
        )

    def _issue(self, interruption: Interruption) -> None:
        self.changed[interruption.event] = interruption


def shows_recovery(http: Http) -> bool:
    """Whether it is a login, a logout or a fetch of the history."""
    return bool((route := _ROUTE.match(http.url)) and any(route.groups()))


def is_same_client(one: ConnectionState, other: ConnectionState) -> bool:
    if not (one.hello and other.hello and _may_be(one.user, other.user)):
        return False
    first, second = ((each.tenant, each.profile, each.name) for each in (one.hello, other.hello))
    return first == second


def _may_be(user: str | None, other: str | None) -> bool:
    """A request without a readable token may be anyone's."""
    return user is None or other is None or user.lower() == other.lower()


def _is_browser(hello: Hello | None) -> bool:
    return hello is not None and hello.headers.get("user-agent", "").startswith("Mozilla")
