"""Pairs replies with requests.

By `replyTo` where there is one. Without it, order decides: the Brain works through a connection
in sequence, so a bare reply answers the oldest frame that could have caused it.
"""

import re
from collections import OrderedDict, deque

from vance_inspect.conversation.gaps import Gaps
from vance_inspect.conversation.linked import LinkedEvent, Pairing
from vance_inspect.conversation.window import WINDOW, Window
from vance_inspect.protocol.catalog import OTHER, Side
from vance_inspect.protocol.envelope import DecodedMessage, error_channel
from vance_inspect.protocol.problems import find_problems

_NOTICE_MS = 30_000
"""How long a frame that awaits no reply may still be what an `error` is about."""


class Requests:
    def __init__(self, gaps: Gaps) -> None:
        self.open: OrderedDict[int, LinkedEvent] = OrderedDict()
        self.last_read = 0
        """The latest of the client's frames that the Brain has answered, and so has read."""
        self.ids: dict[Side, Window[str, int]] = {"client": Window(), "brain": Window()}
        self._gaps = gaps
        self._by_id: dict[str, list[LinkedEvent]] = {}
        """Open requests; more than one where an id was reused."""
        self._by_reply: dict[str | None, OrderedDict[int, LinkedEvent]] = {}
        """Open requests, by the type of the reply that would mean success."""
        self._without_id: deque[LinkedEvent] = deque(maxlen=200)
        self._notices: deque[LinkedEvent] = deque(maxlen=200)
        """Recent client frames that are no open request, and yet may get an `error`."""
        self._mocked: deque[LinkedEvent] = deque(maxlen=200)
        self._answered: Window[str, int] = Window()
        self._refusable: Window[int, bool] = Window(400)

    def add(self, frame: LinkedEvent) -> None:
        message = frame.message
        if message.id is not None:
            frame.reuses_id = self.ids[frame.sender].get(message.id, 0)
            self.ids[frame.sender].put(message.id, frame.number)
        if frame.action and frame.mocked:
            self._add_mocked(frame)
        elif frame.sender == "client":
            self._from_client(frame)
        elif frame.role != "reply":
            return
        elif message.reply_to is not None:
            self._addressed(frame, message.reply_to)
        elif message.type == "error":
            self._bare_error(frame)
        else:
            self._bare_reply(frame)

    def remembers_all(self, answer: LinkedEvent) -> bool:
        """Whether the request of an `unknown` answer would be known if there were one."""
        return not self._gaps.ever("requests") and len(self.ids[OTHER[answer.sender]]) < WINDOW

    def _from_client(self, frame: LinkedEvent) -> None:
        message = frame.message
        if message.reply_to is not None and message.reply_to not in self.ids["brain"]:
            frame.pairing = "unknown"
        if frame.role != "request":
            self._notices.append(frame)
            return
        self.open[frame.number] = frame
        self._by_reply.setdefault(_reply_type(frame), OrderedDict())[frame.number] = frame
        if message.id is not None:
            self._by_id[message.id] = [*self._by_id.get(message.id, ())[-9:], frame]
        if message.id is None or _hides_its_id(message):
            self._without_id.append(frame)
        if len(self.open) > WINDOW:
            self._close(next(iter(self.open.values())))

    def _add_mocked(self, frame: LinkedEvent) -> None:
        """The proxy answers at once, which says nothing of how far the Brain has read."""
        if frame.sender == "client":
            self._mocked.append(frame)
            return
        while self._mocked:
            request = self._mocked.popleft()
            if (id := frame.message.reply_to) in (None, request.message.id):
                frame.answers(request, "by-order" if id is None else "by-id")
                return

    def _addressed(self, reply: LinkedEvent, id: str) -> None:
        if waiting := self._by_id.get(id):
            request = next((r for r in waiting if _reply_type(r) == reply.type), waiting[0])
        elif notice := next((sent for sent in self._notices if sent.message.id == id), None):
            request = notice
        else:
            if id in self._answered:
                reply.pairing, reply.earlier = "second", self._answered[id]
            elif id not in self.ids["client"]:
                reply.pairing = "unknown"
            return
        self._pair(reply, request, "by-id")
        self._answered.put(id, reply.number)

    def _bare_reply(self, reply: LinkedEvent) -> None:
        if request := next((r for r in self._without_id if _reply_type(r) == reply.type), None):
            self._pair(reply, request, "by-order")
        elif alike := self._by_reply.get(reply.type):
            self._pair(reply, next(iter(alike.values())), "despite-id")
        else:
            reply.pairing = "unknown"

    def _bare_error(self, error: LinkedEvent) -> None:
        channel, since = error.message.channel, error.at - _NOTICE_MS
        notices = [n for n in self._notices if n.at > since and error_channel(n.message) == channel]
        suspects = [notice for notice in notices if self._is_refusable(notice)]
        if channel == "session":
            suspects += self._without_id
        words = re.findall(r"[\w-]+", (error.message.text("errorMessage") or "")[:300])
        if suspects := [sent for sent in suspects if sent.type in words] or suspects:
            self._pair(error, min(suspects, key=self._turn_to_fail), "by-order")
        elif notices:
            self._notices.remove(notices[-1])
            error.answers(notices[-1], "guessed")
        elif channel == "session" and error.message.integer("errorCode") != 401:
            # A 401 comes unasked, when the token is revoked.
            newest = next(reversed(self.open.values()), None)
            if newest and not self._gaps.since(newest.number, "requests"):
                self._pair(error, newest, "despite-id")

    def _turn_to_fail(self, sent: LinkedEvent) -> tuple[bool, int]:
        """In order, but a steer is answered only after its turn, and holds nothing up."""
        return "starts-turn" in sent.traits and not self._is_refusable(sent), sent.number

    def _is_refusable(self, sent: LinkedEvent) -> bool:
        """Whether the Brain has a plain reason to refuse it."""
        return self._refusable.ensure(sent.number, lambda: _has_mistake(sent))

    def _pair(self, reply: LinkedEvent, request: LinkedEvent, pairing: Pairing) -> None:
        reply.answers(request, pairing)
        self._close(request)
        self.last_read = max(self.last_read, request.number)
        # The Brain has read past everything before this frame without complaint.
        while self._notices and self._notices[0].number <= request.number:
            self._notices.popleft()

    def _close(self, request: LinkedEvent) -> None:
        if self.open.pop(request.number, None) is None:
            return
        del self._by_reply[_reply_type(request)][request.number]
        if (id := request.message.id) is not None and request in self._by_id.get(id, ()):
            self._by_id[id].remove(request)
            if not self._by_id[id]:
                del self._by_id[id]
        if request in self._without_id:
            self._without_id.remove(request)


def _reply_type(request: LinkedEvent) -> str | None:
    return request.row.reply if request.row else None


def _hides_its_id(sent: DecodedMessage) -> bool:
    """Whether the Brain fails on its envelope, and so cannot name it in the `error`."""
    names = sent.root.get("sessionId"), sent.payload.get("id"), sent.payload.get("replyTo")
    return sent.bare or any(type(name) in (dict, list) for name in names)


def _has_mistake(sent: LinkedEvent) -> bool:
    row, message, data = sent.row, sent.message, sent.message.payload.get("data")
    if row is None or _hides_its_id(message) or not (data is None or type(data) is dict):
        return True
    if row.needs == "bound" and sent.session is None:
        return True
    problems = find_problems(row.model, message.data) if row.model else ()
    return any(problem.kind not in ("unknown", "misspelt", "seconds") for problem in problems)
