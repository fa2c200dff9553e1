"""The relay without sockets."""

import random
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from websockets.extensions.permessage_deflate import PerMessageDeflate
from websockets.frames import Opcode
from websockets.protocol import OPEN, Protocol, Side

from tests.support.live import wire
from vance_inspect.errors import InspectError
from vance_inspect.protocol.compose import compose
from vance_inspect.protocol.envelope import decode, encode
from vance_inspect.proxy import direction
from vance_inspect.proxy.faults.fault import Fault
from vance_inspect.proxy.faults.table import FaultTable
from vance_inspect.proxy.relay import Relay
from vance_inspect.recording.deframer import Deframer
from vance_inspect.recording.events import Close, Control, Frame, Framing, Hold

PING = encode("ping", {"clientTimestamp": 1}, id="p")
LIST = encode("project-list", id="a")
WHO = encode("session-who", id="b")


def deflater():
    return PerMessageDeflate(False, False, 15, 15)


class Bench:
    """A relay, with a real WebSocket parser as the receiver of what `sender` sends."""

    def __init__(self, *orders, sender="client", deflate=False):
        self.events, self.sender, faults = [], sender, FaultTable()
        faults.change([Fault(*order) for order in orders])
        self.relay = Relay(1, self.events.append, faults, deflate=deflate)
        self.direction = self.relay.directions[sender]
        self._extensions = [deflater()] if deflate else None
        side = Side.SERVER if sender == "client" else Side.CLIENT
        self._receiver = Protocol(side, state=OPEN, max_size=None)
        self._receiver.extensions = [deflater()] if deflate else []

    def wire(self, payload, opcode=Opcode.TEXT, fin=True):
        masked = self.sender == "client"
        return wire(payload, opcode, masked=masked, fin=fin, extensions=self._extensions)

    def feed(self, data=b"", now=0):
        """The payloads that the receiver can now read."""
        self._receiver.receive_data(self.relay.receive(self.sender, data, now))
        assert self._receiver.parser_exc is None
        return [bytes(frame.data).decode() for frame in self._receiver.events_received()]

    def send(self, *texts, now=0):
        return self.feed(b"".join(map(self.wire, texts)), now)

    def frames(self):
        return [event for event in self.events if isinstance(event, Frame)]


def cut(data, chance):
    position = 0
    while position < len(data):
        size = chance.choice([1, 1, 2, 3, 7, 130, 5000])
        yield data[position : position + size]
        position += size


@pytest.mark.parametrize("watched", [False, True])
@pytest.mark.parametrize("deflate", [False, True])
@pytest.mark.parametrize("sender", ["client", "brain"])
@pytest.mark.parametrize("seed", range(8))
def test_it_gives_out_what_it_took_in_under_any_chunking(seed, sender, deflate, watched):
    chance = random.Random(seed)
    bench = Bench(*[("drop", "never-sent")] * watched, sender=sender, deflate=deflate)
    texts, stream, pings = [], b"", 0
    for _ in range(25):
        texts.append("".join(chance.choices("aé€🙂", k=chance.choice([0, 3, 60, 300, 30_000]))))
        data, parts = texts[-1].encode(), chance.randint(1, 3)
        edges = [0, *sorted(chance.randint(0, len(data)) for _ in range(parts - 1)), len(data)]
        for index in range(parts):
            opcode, last = Opcode.CONT if index else Opcode.TEXT, index == parts - 1
            stream += bench.wire(data[edges[index] : edges[index + 1]], opcode, last)
            # While messages are gathered, a ping inside one goes ahead of it.
            if chance.random() < 0.3 and (last or not watched):
                stream += bench.wire(b"hi", Opcode.PING)
                pings += 1
    out = b"".join(bench.relay.receive(sender, piece, 0) for piece in cut(stream, chance))
    assert out == stream
    assert [frame.text for frame in bench.frames()] == texts
    assert sum(isinstance(event, Control) for event in bench.events) == pings


@given(st.lists(st.binary(min_size=1, max_size=40), max_size=8), st.booleans())
def test_any_bytes_at_all_pass_at_once(pieces, deflate):
    bench = Bench(sender="brain", deflate=deflate)
    assert [bench.relay.receive("brain", piece, 0) for piece in pieces] == pieces


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"\x83\x00", "opcode 3"),
        (b"\xc1\x00", "reserved bit"),
        (b"\x81\x80abcd", "masked"),
        (b"\x80\x00", "continues no message"),
        (b"\x01\x00\x81\x00", "inside another"),
        (b"\x09\x00", "control frame"),
        (b"\x88\x01x", "close frame"),
        (b"\x81\x7f\x80" + bytes(7), "top bit"),
    ],
)
@pytest.mark.parametrize("orders", [[], [("hold", "x")]])
def test_broken_framing_is_named_and_forwarded(data, reason, orders):
    bench = Bench(*orders, sender="brain")
    assert bench.relay.receive("brain", data, 0) == data
    (broken,) = [event for event in bench.events if isinstance(event, Framing)]
    assert reason in broken.error


def test_invalid_utf8_and_binary_are_kept_as_base64():
    bench = Bench(sender="brain")
    bench.relay.receive("brain", wire(b"\xff") + wire(b"{}", Opcode.BINARY), 0)
    assert [(f.text, f.base64, f.opcode) for f in bench.frames()] == [
        (None, "/w==", 1),
        (None, "e30=", 2),
    ]


@pytest.mark.parametrize("empty_block", [b"\x00", b""])
@pytest.mark.parametrize("seed", range(4))
def test_blocks_with_bfinal_may_end_any_part_of_a_message(seed, empty_block):
    chance, bench = random.Random(seed), Bench(sender="brain", deflate=True)
    words = [chance.randbytes(20).hex() for _ in range(30)]
    window, stream, texts = b"", b"", []
    for _ in range(30):
        parts = [" ".join(chance.choices(words, k=chance.choice([0, 1, 900]))) for _ in range(3)]
        parts, body, final = parts[: chance.randint(1, 3)], b"", False
        for part in parts:
            packer, final = zlib.compressobj(wbits=-15, zdict=window), chance.random() < 0.7
            body += packer.compress(part.encode())
            body += packer.flush(zlib.Z_FINISH if final else zlib.Z_SYNC_FLUSH)
            window = (window + part.encode())[-32768:]
        body = body + empty_block if final else body[:-4]
        stream += b"\xc1" + wire(body)[1:]
        texts.append("".join(parts))
    assert b"".join(bench.relay.receive("brain", p, 0) for p in cut(stream, chance)) == stream
    assert [frame.text for frame in bench.frames()] == texts


@pytest.mark.parametrize("deflate", [False, True])
@pytest.mark.parametrize("orders", [[], [("drop", "type:project-list")]])
def test_a_message_past_the_limit_passes_and_is_recorded_by_size(orders, deflate):
    bench = Bench(*orders, deflate=deflate)
    bench.direction.deframer = Deframer(masked=True, deflate=deflate, limit=1000)
    large = random.Random(1).randbytes(2500).hex()
    stream = b"".join(map(bench.wire, [LIST, large, WHO]))
    received = [
        text for at in range(0, len(stream), 300) for text in bench.feed(stream[at : at + 300])
    ]
    assert "".join(received) == (large + WHO if orders else LIST + large + WHO)
    assert [(frame.text, frame.size) for frame in bench.frames()[1:]] == [(None, 5000), (WHO, None)]


@pytest.mark.parametrize("deflate", [False, True])
def test_frames_queue_behind_a_held_one_but_keep_alives_pass(deflate):
    bench = Bench(("hold", "from:client and not type:session-who"), deflate=deflate)
    assert bench.send(LIST, WHO, PING) == [PING]
    assert bench.feed(bench.wire("pong", Opcode.PONG)) == ["pong"]
    bench.direction.release(bench.direction.queue[0], 90_000)
    bench.relay.advance(90_000)
    assert bench.feed() == [LIST, WHO]
    assert bench.send(WHO) == [WHO]
    assert [frame.held_ms for frame in bench.frames()] == [None, 90_000, 90_000, None]
    assert [event.holding for event in bench.events if isinstance(event, Hold)] == [True, False]


@pytest.mark.parametrize("deflate", [False, True])
def test_a_held_frame_can_be_edited_or_dropped(deflate):
    bench = Bench(("hold", "type:project-list"), deflate=deflate)
    bench.send(LIST, LIST, WHO)
    first, second, _ = bench.direction.queue
    bench.direction.drop(second, 5)
    assert bench.feed() == []
    bench.direction.release(first, 5, "€dited")
    assert bench.feed() == ["€dited", WHO]
    assert bench.send(LIST.replace("list", "switch")) == [LIST.replace("list", "switch")]
    assert [(f.action, f.original) for f in bench.frames()[:3]] == [
        ("edited", LIST),
        ("dropped", None),
        (None, None),
    ]


def test_a_delay_keeps_the_order_and_the_close_comes_last():
    bench = Bench(("delay", "type:project-list", "500"))
    assert bench.feed(bench.wire(LIST) + bench.wire(WHO) + bench.wire(b"", Opcode.CLOSE)) == []
    assert bench.relay.next_due == 500
    bench.relay.advance(499)
    assert bench.feed() == []
    bench.relay.advance(500)
    assert bench.feed() == [LIST, WHO, ""]
    assert Close(500, 1, "client", 1005) in bench.events


@pytest.mark.parametrize("deflate", [False, True])
def test_a_freeze_keeps_back_every_byte_and_then_gives_them_all(deflate):
    bench = Bench(("freeze", "type:project-list", "500"), deflate=deflate)
    stream = bench.wire(LIST) + bench.wire(PING) + bench.wire("p", Opcode.PING)
    stream += bench.wire(LIST) + bench.wire("one ", fin=False) + bench.wire("two", Opcode.CONT)
    out = b"".join(bench.relay.receive("client", p, 100) for p in cut(stream, random.Random(1)))
    assert (out, bench.relay.receive("brain", wire(WHO), 200)) == (b"", b"")
    bench.relay.advance(600)
    assert (len(bench.frames()), bench.relay.next_due) == (2, 1100)
    out = bench.relay.receive("client", b"", 600)
    bench.relay.advance(1100)
    assert out + bench.relay.receive("client", b"", 1100) == stream
    assert bench.relay.receive("brain", b"", 1100) == wire(WHO)
    assert [frame.held_ms for frame in bench.frames()] == [500, 500, 1000, 1000, 900]
    assert [event.holding for event in bench.events if isinstance(event, Hold)] == [True, False]


def test_past_the_limit_a_freeze_ends_early(monkeypatch, caplog):
    monkeypatch.setattr(direction, "MAX_HELD_FRAMES", 3)
    bench = Bench(("freeze", "type:project-list", "500"))
    assert bench.send(LIST, WHO, WHO) == []
    assert bench.send(WHO, WHO) == [LIST, WHO, WHO, WHO, WHO]
    assert "released" in caplog.text


@pytest.mark.parametrize("fault", [("cut", "type:project-list"), ("close", "project-list", "1005")])
def test_nothing_passes_behind_the_frame_at_which_a_connection_ends(fault):
    bench = Bench(fault)
    assert bench.send(WHO, LIST, WHO) == [WHO, *[""] * (fault[0] == "close")]
    assert bench.relay.receive("brain", wire(WHO), 0) == b"\x88\x00" * (fault[0] == "close")


def test_an_edit_that_does_not_fit_is_said_and_changes_nothing(caplog):
    bench = Bench(("edit", "from:client", "type.x=1"))
    assert bench.send(LIST, "{broken") == [LIST, "{broken"]
    assert [frame.fault for frame in bench.frames()] == [None, None]
    assert "no place for x" in caplog.text


def test_a_keep_alive_is_held_when_the_filter_names_it():
    assert Bench(("hold", "type:ping")).send(PING) == []


def test_a_filter_may_ask_for_what_is_wrong_with_a_frame():
    bench = Bench(("drop", "level>=error"))
    assert bench.send("{broken", LIST) == [LIST]


def test_a_filter_on_what_is_known_only_afterwards_is_refused():
    with pytest.raises(InspectError, match="cannot hold by latency"):
        Bench(("hold", "latency>5"))


def test_past_the_limit_of_held_frames_all_are_released(monkeypatch, caplog):
    monkeypatch.setattr(direction, "MAX_HELD_FRAMES", 3)
    bench = Bench(("hold", "type:project-list"))
    assert bench.send(LIST, WHO, WHO) == []
    assert bench.send(WHO) == [LIST, WHO, WHO, WHO]
    assert "released" in caplog.text


def test_what_is_held_when_the_connection_ends_is_recorded_as_dropped():
    bench = Bench(("hold", "type:project-list"))
    bench.send(LIST, WHO)
    bench.relay.end("brain", 9)
    assert [frame.action for frame in bench.frames()] == ["dropped", "dropped"]
    assert bench.events[-1] == Close(9, 1, "brain", 1006)


@pytest.mark.parametrize("deflate", [False, True])
def test_an_injection_waits_for_the_end_of_a_message_at_every_offset(deflate):
    for offset in range(1, 30):
        bench = Bench(deflate=deflate)
        stream = bench.wire("one ", fin=False) + bench.wire("p", Opcode.PING)
        stream += bench.wire("two", Opcode.CONT) + bench.wire("three")
        before = bench.feed(stream[:offset])
        bench.relay.inject("brain", "€" * 5, 0, print)
        received = before + bench.feed() + bench.feed(stream[offset:])
        assert received[:3] == ["one ", "p", "two"]
        assert sorted(received[3:]) == ["three", "€" * 5]


@pytest.mark.parametrize(
    ("injected", "reply"),
    [
        (encode("project-list", id="mine"), encode("project-list", {}, reply_to="mine")),
        (encode("project-list"), encode("project-list", {})),
        ("{broken", encode("error", {"errorCode": 400})),
    ],
)
def test_the_reply_to_an_injected_frame_is_withheld_once(injected, reply):
    bench, replies = Bench(sender="brain", deflate=True), []
    theirs = encode("project-list", {}, reply_to="theirs")
    bench.relay.inject("brain", injected, 0, replies.append)
    assert bench.send(theirs, reply, theirs, reply) == [theirs, theirs, reply]
    assert [(frame.text, frame.action) for frame in replies] == [(reply, "withheld")]


def test_a_valid_notice_takes_no_error_from_the_client():
    bench, error = Bench(sender="brain"), encode("error", {"errorCode": 403})
    bench.relay.inject("brain", encode("exec-list-snapshot", {}), 0, print)
    assert bench.send(error) == [error]


@pytest.mark.parametrize(
    ("injected", "channel", "after_ms"),
    [
        (encode("subscribe", {}, channel="documents"), "session", 0),
        (encode("process-pause", {}), "documents", 0),
        (encode("process-pause", {}), "session", 2500),
        (encode("exec-event", {}, id="mine"), "session", 0),
    ],
)
def test_an_error_that_is_the_clients_own_reaches_it(injected, channel, after_ms):
    bench, error = Bench(sender="brain"), encode("error", {"errorCode": 403}, channel=channel)
    bench.relay.inject("brain", injected, 0, print)
    assert bench.send(error, now=after_ms) == [error]


@pytest.mark.parametrize("reused", [False, True])
def test_the_result_of_an_injected_invoke_is_withheld_unless_the_brain_asks_too(reused):
    bench, call = Bench(), {"correlationId": "ct-1", "name": "echo"}
    invoke, result = encode("client-tool-invoke", call), encode("client-tool-result", call)
    bench.relay.inject("client", invoke, 0, print)
    bench.relay.receive("brain", wire(invoke) * reused, 0)
    assert bench.send(result) == [result] * reused


def test_compose_adds_only_what_is_missing():
    request = decode(compose('{"type": "session-who"}', "brain", "sess_1"))
    assert (request.channel, request.session_id, request.type) == (
        "session",
        "sess_1",
        "session-who",
    )
    assert request.id != decode(compose('{"type": "session-who"}', "brain", None)).id
    push = decode(compose('{"type": "notify", "data": {}}', "client", "sess_1"))
    assert (push.id, push.session_id) == (None, "sess_1")
    move = decode(compose('{"type": "pointer-move"}', "brain", "sess_1"))
    assert (move.channel, move.id, move.session_id) == ("pointers", None, None)
    whole = '{ "channel": "session", "payload": {"id": "x", "type": "ping"} }'
    assert compose(whole, "brain", None) == whole
    with pytest.raises(InspectError, match="send it raw"):
        compose("{oops", "brain", None)
