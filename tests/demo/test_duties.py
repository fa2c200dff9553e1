"""With no bug switched on, the stand-in meets every duty of a Brain; each switch breaks one."""

import asyncio
import contextlib
import itertools
import json
import random

import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed

from vance_inspect.demo.brain import StandInBrain
from vance_inspect.protocol.catalog import BUILT_IN, lookup
from vance_inspect.protocol.envelope import decode
from vance_inspect.protocol.problems import find_problems
from vance_inspect.protocol.schema.writer import SchemaWriter
from vance_inspect.protocol.templates import template

PATIENCE = 20
ABSENT = object()
ODD = [ABSENT, None, "", " ", "x" * 5000, -1, 2**63, 1.5, True, [], {}]
SENT_BY_CLIENTS = [
    (channel, row)
    for channel, rows in BUILT_IN.channels.items()
    for row in rows.values()
    if "client" in row.senders
]
READS = [
    ("session-list", {}),
    ("session-who", {}),
    ("process-list", {"includeTerminated": True}),
    ("process-messages", {"name": "chat"}),
]


class Peer:
    """A client that keeps the answers by request, and answers calls of its tool."""

    def __init__(self, socket, user):
        self.socket, self.user, self.session = socket, user, None
        self.answers, self.pushes, self._ids = {}, [], itertools.count(1)
        self._arrived = asyncio.Event()
        self.reading = asyncio.create_task(self._read())

    async def _read(self):
        try:
            with contextlib.suppress(ConnectionClosed):
                async for text in self.socket:
                    await self._take(decode(text))
        finally:
            self._arrived.set()

    async def _take(self, message):
        if model := lookup(message.channel, message.type).model_from("brain"):
            assert [p for p in find_problems(model, message.data) if p.path != "blocks"] == []
        self.session = message.session_id
        if message.reply_to is None:
            self.pushes.append(message)
        else:
            assert self.answers.setdefault(message.reply_to, message) is message, "two answers"
        self._arrived.set()
        if message.type == "client-tool-invoke":
            result = {"correlationId": message.data["correlationId"], "result": {"echo": "Hi"}}
            await self.send("client-tool-result", result)

    async def send(self, type, data=ABSENT, channel="session"):
        id = f"r{next(self._ids)}"
        payload = {"id": id, "type": type} | ({} if data is ABSENT else {"data": data})
        with contextlib.suppress(ConnectionClosed):
            await self.socket.send(json.dumps({"channel": channel, "payload": payload}))
        return id

    async def answer(self, id):
        """None if the connection ends first."""
        while id not in self.answers:
            if self.reading.done():
                return self.reading.result()
            self._arrived.clear()
            await asyncio.wait_for(self._arrived.wait(), PATIENCE)
        return self.answers[id]

    async def ask(self, type, **data):
        return await self.answer(await self.send(type, data))

    async def alive(self):
        return await self.ask("ping") is not None

    async def view(self):
        """All that it can read of the Brain's state."""
        ids = [await self.send(*read) for read in READS]
        return [(await self.answer(id)).data for id in ids]

    async def processes(self):
        listed = await self.ask("process-list", includeTerminated=True)
        return {process["name"]: process for process in listed.data["processes"]}


@contextlib.asynccontextmanager
async def stand_in(**options):
    """Gives a function that connects a user."""
    peers = []

    async def join(user="ada", bind=False):
        url = f"ws://{brain.address}/brain/acme/ws?clientVersion=1&token={brain.token(user)}"
        peers.append(peer := Peer(await connect(url, proxy=None, compression=None), user))
        if bind:
            await peer.ask("session-create", projectId="p")
        return peer

    async with StandInBrain(**options) as brain:
        yield join
    await asyncio.gather(*(peer.reading for peer in peers))


async def share(owner, guest):
    await owner.ask("session-metadata-patch", sessionId=owner.session, allowMultipleClients=True)
    assert code(await guest.ask("session-resume", sessionId=owner.session)) is None


def code(answer):
    return answer.data.get("errorCode")


def valid(row, session):
    data = template(row, "client", 1.8e12).get("data", {})
    if row.name == "session-bootstrap":
        return {"projectId": "p"}
    return data | ({"sessionId": session or "sess_0"} if "sessionId" in data else {})


def variants(row, session):
    """The valid payload, and then each field with each odd value, also inside its list."""
    data = valid(row, session)
    yield from (data, ABSENT, None, [], "text")
    writer = SchemaWriter()
    fields = writer.resolved(writer.reference(row.model))["properties"] if row.model else {}
    for name, field in fields.items():
        odd = [*ODD]
        if field.get("type") == "array":
            odd += [[None], [""], [7], [{}], [{"name": ""}], [{"name": None}], [{"name": 7}]]
        for value in odd:
            yield {key: each for key, each in (data | {name: value}).items() if each is not ABSENT}


def is_bad(row, data):
    if data is ABSENT or data is None:
        data = {}
    if type(data) is not dict:
        return True
    problems = find_problems(row.model, data) if row.model else []
    return any(problem.kind in ("missing", "mistyped", "enum") for problem in problems)


async def in_state(join, state, user):
    peer = await join(user, bind=state == "bound")
    if state == "guest after logout":
        await share(owner := await join(f"{user}-host", bind=True), peer)
        await owner.send("logout")
        await owner.reading
    return peer


async def sweep(join, state, rows=SENT_BY_CLIENTS):
    users = (f"user{number}" for number in itertools.count())
    peer = await in_state(join, state, next(users))
    for channel, row in rows:
        runs = row.needs in ("any", "bound" if state == "bound" else "unbound")
        runs = runs and (state != "guest after logout")
        before = await peer.view()
        for data in itertools.islice(variants(row, peer.session), None if runs else 8):
            case, session = (channel, row.name, str(data)[:200]), peer.session
            peer.pushes.clear()
            id = await peer.send(row.name, data, channel)
            if not await peer.alive():
                assert (row.name, peer.socket.close_code) == ("logout", 1000), case
                peer = await in_state(join, state, next(users))
                before = await peer.view()
                continue
            if "waits-for-turn" in row.traits:
                await peer.answer(id)
            answers = [m for m in [peer.answers.get(id), *peer.pushes] if m]
            answers = [m for m in answers if m.reply_to or m.type == "error"]
            refused = bool(answers) and answers[0].type == "error"
            assert len(answers) == (1 if row.reply or refused else 0), case
            assert refused or not is_bad(row, data), case
            if refused:
                assert 400 <= code(answers[0]) < 500, case
                assert (peer.pushes in ([], answers), peer.session) == (True, session), case
                assert await peer.view() == before, case
                continue
            assert not answers or answers[0].type == row.reply, case
            assert state != "guest after logout" or row.needs == "any" or not peer.session, case
            if peer.session != session or row.name == "process-stop":
                await peer.socket.close()
                peer = await in_state(join, state, next(users))
            before = await peer.view()


@pytest.mark.parametrize("state", ["unbound", "bound", "guest after logout"])
async def test_every_type_with_every_field_odd(state):
    async with stand_in() as join:
        await sweep(join, state)


async def odd_envelopes(join):
    peer = await join(bind=True)
    before = await peer.view()
    types = dict.fromkeys(["channel", "sessionId", "id", "replyTo", "type"], str)
    types |= {"payload": dict, "data": dict}
    for number, (field, value) in enumerate(itertools.product(types, ODD)):
        inner = {"id": f"e{number}", "type": "session-who"}
        outer = {"channel": "session", "payload": inner}
        holder = outer if field in ("channel", "sessionId", "payload") else inner
        holder[field] = value
        if value is ABSENT:
            del holder[field]
        peer.answers.clear()
        peer.pushes.clear()
        await peer.socket.send(json.dumps(outer))
        assert await peer.alive(), outer
        [answer] = [m for m in [*peer.answers.values(), *peer.pushes] if m.type != "pong"]
        given = value is not ABSENT and value is not None
        fine = not given or (type(value) is types[field] and field != "replyTo")
        fine = fine and field not in ("channel", "payload", "type")
        assert code(answer) == (None if fine else 400), outer
    assert await peer.view() == before


async def test_the_envelope_with_every_field_odd():
    async with stand_in() as join:
        await odd_envelopes(join)


class Walk:
    """Three connections send random requests at the same moment. Reads then check the outcome."""

    def __init__(self, join, seed):
        self.join, self.random, self.texts = join, random.Random(seed), itertools.count()
        self.sessions, self.ended = [], set()
        self.created, self.stopped, self.said = {}, set(), {}

    def request(self, peer):
        pick, name = self.random.choice, self.random.choice(["chat", "a", "b"])
        prompt = pick(["@ai Hello", "@ai Use client_echo", "@ai Think for 0.01 s", "Aside"])
        text, process = f"{prompt} {next(self.texts)}", {"processName": name}
        if peer.session is None and self.random.random() < 0.9:
            old = {"sessionId": pick(self.sessions[-2:]), "takeover": pick([True, False])}
            first = {"processes": [{"name": name}], "initialMessage": text}
            return pick(
                [("session-resume", old)] * 3
                + [("session-bootstrap", old | first), ("session-create", {"projectId": "p"})]
            )
        if self.random.random() < 0.12:
            return pick(["session-unbind", "session-unbind", "logout"]), {}
        sharing = {"sessionId": peer.session or "sess_0", "allowMultipleClients": True}
        return pick(
            [("process-steer", process | {"content": text})] * 4
            + [("process-create", {"name": name, "goal": text})] * 2
            + [("session-metadata-patch", sharing)] * 2
            + [(f"process-{verb}", process) for verb in ("pause", "resume", "stop", "compact")]
            + [("process-pause", {}), ("process-stop", {})]
            + [("client-tool-register", {"tools": [{"name": "client_echo"}]})]
        )

    async def burst(self, peer):
        """Up to three requests, of which only the last may change the bind."""
        sent, session = [], peer.session
        for _ in range(self.random.randint(1, 3)):
            type, data = self.request(peer)
            sent.append((type, data, await peer.send(type, data)))
            if lookup("session", type).traits & {"binds", "unbinds", "ends-session"}:
                break
        if sent[-1][0] == "logout" and session:
            sent.pop()
            await peer.reading
            if peer.socket.close_code == 1000:
                self.ended.add(session)
        answers = [(session, type, data, await peer.answer(id)) for type, data, id in sent]
        # A takeover closes a connection with whatever is on its way.
        assert all(answer for *_, answer in answers) or peer.socket.close_code == 1008
        return answers

    def record(self, session, type, data, answer, ended, stopped):
        if answer is None:
            return
        if code(answer):
            assert 400 <= code(answer) < 500
            if type == "process-steer":
                self.said[session, data["processName"], data["content"]] = False
            return
        session = answer.data.get("sessionId", session)
        assert session not in ended or type == "session-unbind", (type, "in an ended session")
        assert (session, data.get("processName")) not in stopped, (type, "for a stopped process")
        if type == "session-create":
            self.sessions.append(session)
        elif type == "process-create":
            assert (session, data["name"]) not in self.created, "created twice"
            self.created[session, data["name"]] = data["goal"]
        elif type == "process-steer":
            self.said[session, data["processName"], data["content"]] = True
        elif type == "process-stop":
            self.stopped |= {(session, name) for name in answer.data["stoppedProcessNames"]}

    async def read_back(self, peer):
        if peer.session in self.ended:
            assert code(await peer.ask("process-list")) == 404
            return
        listed = await peer.processes()
        for (session, name), goal in self.created.items():
            assert session != peer.session or listed.get(name, {}).get("goal") == goal
        for session, name in self.stopped:
            assert session != peer.session or listed[name]["status"] == "CLOSED"
        for name in listed:
            history = (await peer.ask("process-messages", name=name)).data["messages"]
            texts = [message["content"] for message in history]
            for (session, process, text), accepted in self.said.items():
                assert (session, process) != (peer.session, name) or texts.count(text) == accepted

    async def run(self, rounds):
        peers = [await self.join(bind=True), await self.join(), await self.join("bob")]
        await share(peers[0], peers[2])
        self.sessions.append(peers[0].session)
        for _ in range(rounds):
            over = set(self.ended), set(self.stopped)
            for outcome in itertools.chain(*await asyncio.gather(*map(self.burst, peers))):
                self.record(*outcome, *over)
            peers = [peer if await peer.alive() else await self.join(peer.user) for peer in peers]
            bound = [(peer.user, peer.session) for peer in peers if peer.session]
            assert len(set(bound)) == len(bound), "one user is bound twice"
            for peer in peers:
                if peer.session:
                    await self.read_back(peer)


@pytest.mark.parametrize("seed", range(6))
async def test_requests_that_race_in_every_state(seed):
    async with stand_in(chunk_delay=0.001) as join:
        await Walk(join, seed).run(40)


async def test_a_logout_answers_open_steers_and_ends_the_session_for_the_guest():
    async with stand_in() as join:
        await share(ada := await join(bind=True), bob := await join("bob"))
        slow = {"processName": "chat", "content": "@ai Think for 600 s"}
        running, queued = [await ada.send("process-steer", slow) for _ in range(2)]
        await ada.send("logout")
        await ada.reading
        assert ada.answers[running].data["status"] == "CLOSED"
        assert code(ada.answers[queued]) == 409
        assert code(await bob.ask("process-create", name="late")) == 404
        assert code(await bob.ask("session-unbind")) is None


async def test_every_field_of_a_bootstrap_takes_effect():
    async with stand_in() as join:
        ada, wishes = await join(), {"projectId": "p", "chatRecipe": "ford", "initialMessage": "Hi"}
        reply = (await ada.ask("session-bootstrap", **wishes)).data
        assert (reply["chatEngine"], reply["steeredProcessName"]) == ("ford", "chat")
        assert "Hi" in [message["content"] for message in (await ada.view())[-1]["messages"]]


async def test_a_guests_tool_is_called_and_sharing_cannot_end_around_the_guest():
    async with stand_in() as join:
        await share(ada := await join(bind=True), bob := await join("bob"))
        await bob.ask("client-tool-register", tools=[{"name": "client_echo"}])
        await bob.ask("process-steer", processName="chat", content="@ai Call client_echo.")
        assert '{"echo":"Hi"}' in (await ada.view())[-1]["messages"][-1]["content"]
        private = {"sessionId": ada.session, "allowMultipleClients": False}
        assert code(await ada.ask("session-metadata-patch", **private)) == 409


def sweep_of(type):
    return lambda join: sweep(join, "unbound", [("session", lookup("session", type))])


async def create_and_list(join):
    ada = await join(bind=True)
    await ada.ask("process-create", name="a")
    assert "a" in await ada.processes()


async def resume_after_logout(join):
    ada = await join(bind=True)
    session = ada.session
    await ada.send("logout")
    await ada.reading
    assert code(await (await join()).ask("session-resume", sessionId=session)) == 404


async def create_twice(join, shared):
    first = second = await join(bind=True)
    if shared:
        await share(first, second := await join("bob"))
    answers = await asyncio.gather(*(p.ask("process-create", name="a") for p in (first, second)))
    assert {code(answer) for answer in answers} == {None, 409}


BREACHES = [
    ("silent-request", sweep_of("projectgroup-list")),
    ("mistyped-500", sweep_of("session-list")),
    ("refusal-binds", sweep_of("session-bootstrap")),
    ("typeless-close", odd_envelopes),
    ("lost-effect", create_and_list),
    ("zombie-session", resume_after_logout),
    ("create-race", lambda join: create_twice(join, shared=False)),
    ("create-race", lambda join: create_twice(join, shared=True)),
]


@pytest.mark.parametrize(("bug", "check"), BREACHES)
async def test_each_switch_breaks_a_duty(bug, check):
    async with stand_in() as join:
        await check(join)
    async with stand_in(bugs=[bug]) as join:
        with pytest.raises(AssertionError):
            await check(join)
