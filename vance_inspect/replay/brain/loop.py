"""`serve --loop`: any client gets the recorded answer that best fits what it asks, any number of
times. Clients are independent of each other, and none is refused or closed."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import chain
from operator import attrgetter
from weakref import WeakKeyDictionary

from vance_inspect.conversation.window import Window
from vance_inspect.protocol.catalog import MessageType, lookup, row_of
from vance_inspect.protocol.envelope import DecodedMessage, encode
from vance_inspect.protocol.handshake import Hello
from vance_inspect.protocol.traits import Trait
from vance_inspect.replay.brain.candidates import Candidates
from vance_inspect.replay.brain.fresh import FreshIds, as_reply_to
from vance_inspect.replay.brain.once import learn_bind
from vance_inspect.replay.brain.playback import Effects, LiveClient, RecordedAnswer
from vance_inspect.replay.ids import IdMap
from vance_inspect.replay.traffic import ConnectionLog, Transmission, kind_of, label_of, subject_of
from vance_inspect.replay.transcript import Transcript
from vance_inspect.replay.values import without_ids

_ECHOED = ("content", "path", "prefix", "processName", "name", "itemId")
"""Where an answer repeats one of these fields of its request, it has the live value."""
_LOOK_AHEAD = 50

_KIND, _SESSION, _CONNECTION = map(attrgetter, ("kind", "session", "connection"))
_PROFILE, _USER = map(attrgetter, ("connection.profile", "connection.user"))
_FAILED, _BOUND_TO = map(attrgetter, ("failed", "answer.session"))


def _is_answered(step: Transmission) -> bool:
    return step.role == "notice" or step.answer is not None


def _is_bound(step: Transmission) -> bool:
    return step.session is not None


def _data(step: Transmission) -> int:
    return hash(without_ids(step.message))


def _subject(step: Transmission) -> int:
    return hash(subject_of(step.message))


class Loop:
    def __init__(
        self, transcript: Transcript, rest_ids: IdMap, allow_tools: bool, fresh: FreshIds
    ) -> None:
        self._transcript, self._rest_ids, self._fresh = transcript, rest_ids, fresh
        self._effects = Effects(transcript, allow_tools)
        asked = [step for step in transcript.traffic if step.role in ("request", "notice")]
        self._requests = Candidates(asked)
        self._recorded_binds = Candidates([s for s in asked if "binds" in s.traits and s.answer])
        self._welcomed = Candidates(
            [log.welcome for log in transcript.connections.values() if log.welcome]
        )
        self._binds: WeakKeyDictionary[LiveClient, Transmission] = WeakKeyDictionary()
        """For each client that is bound, the recorded bind that matched its own."""
        self._welcomes: WeakKeyDictionary[LiveClient, Transmission] = WeakKeyDictionary()
        self._played_binds: Window[object, int] = Window()

    def connection_for(self, hello: Hello) -> tuple[ConnectionLog, IdMap]:
        """The connection whose `welcome` the client gets. Its bind may choose another."""
        fitting = self._welcomed.preferring((_PROFILE, hello.profile), (_USER, hello.user))
        if fitting:
            return fitting.steps[0].connection, IdMap()
        return ConnectionLog(self._transcript.store, 0, profile=hello.profile), IdMap()

    def on_connect(self, client: LiveClient) -> RecordedAnswer:
        self._rest_ids.people |= client.ids.people
        if (welcome := client.connection.welcome) is None:
            return RecordedAnswer(iter(()), 0, client.ids)
        self._welcomes[client] = welcome
        return self._answer(client, self._effects.of(client.connection), welcome.at)

    def on_frame(self, client: LiveClient, message: DecodedMessage) -> RecordedAnswer | None:
        row = lookup(message.channel, message.type)
        traits: frozenset[Trait] = row.traits if row else frozenset()
        reply_to = None if message.bare else message.id
        if row and "binds" in traits and not message.bare:
            return self._bind(client, message, row)
        if row and "unbinds" in traits and self._binds.pop(client, None):
            client.session = None
            client.send(row.reply or row.name, None, reply_to)
            return RecordedAnswer(iter(()), 0, client.ids)
        if (step := self._request(client, message)) is None:
            return None
        self._adopt(client, step)
        # The Brain answers in the order of the requests, so only a turn takes its time.
        at = step.answer.at if step.answer and "waits-for-turn" not in traits else step.at
        answer = self._answer(client, self._effects.of(step), at, step, reply_to)
        for field in _ECHOED:
            if (old := step.message.text(field)) and (new := message.text(field)):
                answer.ids.names[old] = new
        return answer

    def on_disconnect(self, client: LiveClient) -> None:
        return None

    def describe_missing(self, client: LiveClient, name: str) -> str:
        return f"the recording holds no {name}"

    def _request(self, client: LiveClient, message: DecodedMessage) -> Transmission | None:
        kind, bind = _kind_of(message), self._binds.get(client)
        fitting = self._requests.having(_KIND, kind).preferring(
            (_is_answered, True),
            (_is_bound, bind is not None),
            (_data, hash(without_ids(message))),
            (_subject, hash(subject_of(message))),
            (_FAILED, False),
            (_CONNECTION, client.connection),
        )
        return _next_in_turn(fitting, client.played, kind, message, bind.number if bind else -1)

    def _bind(
        self, client: LiveClient, message: DecodedMessage, row: MessageType
    ) -> RecordedAnswer | None:
        kind, wanted = _kind_of(message), message.text("sessionId")
        succeeded = self._recorded_binds.having(_FAILED, False)
        alike = self._recorded_binds.having(_KIND, kind)
        # A session that the recorded Brain only ever refused is refused again.
        named = wanted and (succeeded.having(_BOUND_TO, wanted) or alike.having(_SESSION, wanted))
        fitting = (named or succeeded or alike).preferring(
            (_PROFILE, client.connection.profile),
            (_KIND, kind),
            (_subject, hash(subject_of(message))),
            (_USER, client.connection.user),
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
        steps = self._effects.of(step)
        if step.kind == kind:
            return self._answer(client, steps, reply.at, step, message.id)
        # A reloaded page resumes the session that the recorded one created.
        steps = (each for each in steps if each is reply or _comes_with_any_bind(each))
        answer = self._answer(client, steps, reply.at, step, message.id)
        data, type_ = as_reply_to(row, reply.message), row.reply or row.name
        answer.texts[reply] = encode(type_, data, session_id=reply.session, reply_to="")
        return answer

    def _adopt(self, client: LiveClient, step: Transmission, *, bound: bool = True) -> None:
        """Map the ids of the step's connection and session to the client's own."""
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
        steps: Iterable[Transmission],
        at: float,
        request: Transmission | None = None,
        reply_to: str | None = None,
    ) -> RecordedAnswer:
        ids = IdMap(client.ids.names, client.ids.people)
        ids.ids.update(client.ids.ids)
        bind = self._binds.get(client)

        def own_steps() -> Iterator[Transmission]:
            for step in steps:
                elsewhere = request and step.connection is not request.connection
                unbound = step.session and self._binds.get(client) is not bind
                if step.role == "reply" or not (elsewhere or unbound or step.role == "close"):
                    renewed = self._fresh.renew(step, ids)
                    if request is bind:  # A page finds the greeting in the history too.
                        self._rest_ids.ids.update(renewed)
                    yield step

        return RecordedAnswer(own_steps(), at, ids, reply_to, client, dated_now=True)


def _kind_of(message: DecodedMessage) -> str:
    row = row_of(message.channel, message.type, "client", False)
    return kind_of(label_of(message, row.traits if row else frozenset()))


def _next_in_turn(
    fitting: Candidates, played: Window[object, int], key: object, live: DecodedMessage, start: int
) -> Transmission | None:
    """A request with the same data, or else the one after the last played. It wraps around."""
    steps = fitting.steps
    place = bisect_right(steps, played.get(key, start), key=attrgetter("number"))
    soon = steps[place : place + _LOOK_AHEAD] + steps[:_LOOK_AHEAD]
    same = (step for step in soon if step.message.data == live.data)
    step = next(chain(same, soon), None)
    if step:
        played.put(key, step.number)
    return step


def _comes_with_any_bind(step: Transmission) -> bool:
    return step.role == "push" and step.traits.isdisjoint(("sign-of-life", "stores-message"))
