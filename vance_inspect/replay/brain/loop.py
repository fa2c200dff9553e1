"""`serve --loop`: any client gets the recorded answer that best fits what it asks, any number of
times. Clients know nothing of each other, and none is refused or closed."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from weakref import WeakKeyDictionary

from vance_inspect.conversation.window import Window
from vance_inspect.protocol.catalog import MessageType, lookup
from vance_inspect.protocol.envelope import Message, encode
from vance_inspect.protocol.handshake import Hello
from vance_inspect.protocol.traits import Trait
from vance_inspect.recording.events import Frame
from vance_inspect.replay.brain.fresh import FreshIds, as_reply_to
from vance_inspect.replay.brain.once import ASKED, kind_asked, learn_bind
from vance_inspect.replay.brain.playback import Answer, LiveClient, caused_by, effects, unprompted
from vance_inspect.replay.digests import Digests, fingerprint
from vance_inspect.replay.ids import IdMap
from vance_inspect.replay.store import Rows
from vance_inspect.replay.traffic import ConnectionLog, Transmission, having
from vance_inspect.replay.transcript import Transcript

_Condition = tuple[str] | tuple[str, object]

_ECHOED = ("content", "path", "prefix", "processName", "name", "itemId")
"""Where an answer repeats one of these fields of its request, it has the live value."""
_ANSWER = "(SELECT {} FROM traffic answer WHERE answer.number = traffic.answer_number)"
_SUCCEEDED = _ANSWER.format(f"NOT {having('error')}")
_ON_CONNECTION = "(SELECT {} FROM connections WHERE connections.number = connection_number)"


class Loop:
    def __init__(
        self, transcript: Transcript, rest_ids: IdMap, allow_tools: bool, fresh: FreshIds
    ) -> None:
        self._transcript, self._rest_ids, self._fresh = transcript, rest_ids, fresh
        self._effects = effects(transcript, allow_tools).where("role != 'close'")
        self._digests = Digests()
        self._binds: WeakKeyDictionary[LiveClient, Transmission] = WeakKeyDictionary()
        """For each client that is bound, the recorded request that it was taken for."""
        self._welcomes: WeakKeyDictionary[LiveClient, Transmission] = WeakKeyDictionary()
        self._played_binds: Window[object, int] = Window()

    def connection_for(self, hello: Hello) -> tuple[ConnectionLog, IdMap]:
        """One to be welcomed by. What the client asks for decides which it goes on with."""
        welcomed = self._transcript.connections.rows.where("status = 101 AND welcome_number")
        user = (hello.user or "").encode(errors="replace").decode()
        for condition in (("profile = ?", hello.profile), ("user = ?", user)):
            welcomed = welcomed.where(*condition) or welcomed
        log = welcomed.first() or ConnectionLog(self._transcript, 0, profile=hello.profile)
        return log, IdMap()

    def on_connect(self, client: LiveClient) -> Answer:
        self._rest_ids.people |= client.ids.people
        if (welcome := client.connection.welcome) is None:
            return Answer(iter(()), 0, client.ids)
        self._welcomes[client] = welcome
        return self._answer(client, unprompted(self._effects, client.connection), welcome.at)

    def on_frame(self, client: LiveClient, message: Message) -> Answer | None:
        row = lookup(message.channel, message.type)
        traits: frozenset[Trait] = row.traits if row else frozenset()
        reply_to = None if message.bare else message.id
        if row and "binds" in traits and not message.bare:
            return self._bind(client, message, row)
        if row and "unbinds" in traits and self._binds.pop(client, None):
            client.session = None
            client.send(row.reply or row.name, None, reply_to)
            return Answer(iter(()), 0, client.ids)
        if (step := self._request(client, message)) is None:
            return None
        self._adopt(client, step)
        # The Brain answers in the order of the requests, so only a turn takes its time.
        at = step.answer.at if step.answer and "waits-for-turn" not in traits else step.at
        answer = self._answer(client, caused_by(self._effects, step), at, step, reply_to)
        for field in _ECHOED:
            if (old := step.message.text(field)) and (new := message.text(field)):
                answer.ids.names[old] = new
        return answer

    def on_disconnect(self, client: LiveClient) -> None:
        return None

    def lacks(self, client: LiveClient, name: str) -> str:
        return f"the recording holds no {name}"

    def _request(self, client: LiveClient, message: Message) -> Transmission | None:
        kind, bind = kind_asked(message), self._binds.get(client)
        fitting = _narrow(
            self._transcript.traffic.where(ASKED, kind, index="kind"),
            ("role = 'notice' OR answer_number",),
            ("session NOTNULL",) if bind else ("session ISNULL",),
            ("content = ?", self._digests.of(message)[1]),
            ("fingerprint = ?", fingerprint(message)),
            (f"role = 'notice' OR {_SUCCEEDED}",),
            ("connection_number = ?", client.connection.number),
        )
        return _next_in_turn(fitting, client.played, kind, message, bind.position if bind else -1)

    def _bind(self, client: LiveClient, message: Message, row: MessageType) -> Answer | None:
        binds = self._transcript.traffic.where(f"role = 'request' AND {having('binds')}")
        binds = binds.where("answer_number", index="kind")
        kind, wanted = kind_asked(message), message.text("sessionId")
        fitting = binds.where(f"{_SUCCEEDED} AND {_ANSWER.format('session')} = ?", wanted)
        # A session that the recorded Brain only ever refused is refused again.
        fitting = fitting or binds.where("kind = ? AND session = ?", kind, wanted)
        fitting = _narrow(
            fitting or binds.where(_SUCCEEDED) or binds.where("kind = ?", kind),
            (_ON_CONNECTION.format("profile = ?"), client.connection.profile),
            ("kind = ?", kind),
            ("fingerprint = ?", fingerprint(message)),
            (_ON_CONNECTION.format("user = ?"), client.connection.user),
        )
        step = _next_in_turn(fitting, self._played_binds, (kind, wanted), message, -1)
        if step is None or (reply := step.answer) is None:
            return None
        client.ids = IdMap(people=client.ids.people)
        self._adopt(client, step, bound=False)
        if step.binds:
            self._binds[client], client.connection = step, step.connection
            client.played.clear()
            for ids in (client.ids, self._rest_ids):
                learn_bind(ids, reply.message, message)
        steps: Iterator[Transmission] = iter(caused_by(self._effects, step))
        if step.kind != kind:
            steps = _as_other_bind(steps, reply, row)
        return self._answer(client, steps, reply.at, step, message.id)

    def _adopt(self, client: LiveClient, step: Transmission, *, bound: bool = True) -> None:
        """What was recorded on another connection, or in another session, becomes the client's."""
        ids, theirs, own = client.ids, step.connection.welcome, self._welcomes.get(client)
        if theirs and own:
            ids.learn_frame(theirs.message, own.message, "brain", certain=True)
            for field in ("userId", "tenantId"):
                if (old := theirs.message.text(field)) and (new := own.message.text(field)):
                    ids.people.setdefault(old, ids.translate(new, field))
        bind = self._binds.get(client) if bound else None
        if bind and (reply := bind.answer) and reply.session and step.session:
            ids.ids[step.session] = ids.translate(reply.session)

    def _answer(
        self,
        client: LiveClient,
        steps: Rows[Transmission] | Iterator[Transmission],
        at: float,
        request: Transmission | None = None,
        reply_to: str | None = None,
    ) -> Answer:
        ids = IdMap(client.ids.names, client.ids.people)
        ids.ids.update(client.ids.ids)
        bind = self._binds.get(client)

        def own_steps() -> Iterator[Transmission]:
            for step in steps:
                elsewhere = request and step.connection_number != request.connection_number
                unbound = step.session and self._binds.get(client) is not bind
                if not elsewhere and (step.role == "reply" or not unbound):
                    renewed = self._fresh.renew(step, ids)
                    if request is bind:  # A page finds the greeting in the history too.
                        self._rest_ids.ids.update(renewed)
                    yield step

        return Answer(own_steps(), at, ids, reply_to, client)


def _narrow(rows: Rows[Transmission], *conditions: _Condition) -> Rows[Transmission]:
    """Apply each condition in turn, unless nothing would be left."""
    for condition in conditions:
        rows = rows.where(*condition) or rows
    return rows


def _next_in_turn(
    rows: Rows[Transmission], played: Window[object, int], key: object, live: Message, start: int
) -> Transmission | None:
    """The first after the one played last, and then from the start. The very same question wins."""
    position = played.get(key, start)
    soon = [*rows.where("position > ?", position).head(), *rows.head()]
    same = (step for step in soon if step.message.data == live.data)
    step = next(chain(same, soon), None)
    if step:
        played.put(key, step.position)
    return step


def _as_other_bind(
    steps: Iterator[Transmission], reply: Transmission, row: MessageType
) -> Iterator[Transmission]:
    """A reloaded page resumes the session that the recorded one created."""
    for step in steps:
        if step is reply and isinstance(frame := step.event, Frame):
            data = as_reply_to(row, step.message)
            text = encode(row.reply or row.name, data, session_id=step.session, reply_to="")
            yield _with_text(step, frame, text)
        elif step.role == "push" and step.traits.isdisjoint(("sign-of-life", "stores-message")):
            yield step


def _with_text(step: Transmission, frame: Frame, text: str) -> Transmission:
    other = replace(step)
    other.event = replace(frame, text=text)
    return other
