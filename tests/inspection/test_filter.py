import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.conversation import Conversation
from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.filter import FilterError, complete, parse_filter
from vance_inspect.recording.events import Frame


@pytest.fixture(scope="module")
def entries():
    talk = Conversation()
    line = talk.bound()  # 1 to 4
    line.steer('Grüße, "friend"', attachments=[{"documentId": "d1"}, {"documentId": "d2"}])
    line.chunk("x" * 70_000)
    line.appended("Because of the moon.")
    talk.wait(1)
    line.steered()  # 8
    line.ask("process-create", {"name": "chat"})
    line.refuse(409)
    line.ask("proces-list")
    other = talk.connect()  # 12, 13
    other.client("subscribe", {"path": "a/b.md"}, channel="documents")
    other.raw("client", {"channel": "session", "payload": {"type": "ping", "data": {"x": "é"}}})
    other.close(code=1001)
    return list(talk.entries.values())


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("MOON", [7]),
        ("'\"friend\"'", [5]),
        ('"of the moon"', [7]),
        ("é", [15]),
        ("type:chat-*", [6, 7]),
        ("TYPE:Close or type:handshake", [1, 12, 16]),
        ("type:documents/subscribe", [14]),
        ('type:"proces-list"', [11]),
        ("from:client connection:2", [14, 15, 16]),
        ("channel:documents", [14]),
        ("session:sess_a1 and type:session-*", [4]),
        ("rule:type-unknown", [11]),
        ("level>=warning", [11]),
        ("level:note", [10, 16]),
        ("latency>250", [8]),
        ("latency > 2s", []),
        ("size>64k", [6]),
        ("is:unanswered", [11, 15]),
        ("group:5", [5, 6, 7, 8]),
        ("data.errorCode=409", [10]),
        ("data.errorCode>=400 data.errorCode!=404", [10]),
        ("data.content~^(Gr|Be)", [5, 7]),
        (r'(data.content~"moon\.$")', [7]),
        ("data.attachments.documentId=d2", [5]),
        ("data.attachments.0.documentId=d2", []),
        ("data.addressedToAgent=True", [7]),
        ("payload.replyTo=r3 or id=r3", [9, 10]),
        ("type:error or type:ping and from:client", [10, 15]),
        ("(type:error or type:ping) from:client", [15]),
        ("connection:2 not(kind:frame or code=1001)", [12]),
        ("nothing android order", []),
    ],
)
def test_what_a_filter_finds(entries, text, numbers):
    assert [entry.number for entry in filter(parse_filter(text), entries)] == numbers


@pytest.mark.parametrize(
    ("text", "column", "advice"),
    [
        ("typ:ping", 1, "Did you mean type?"),
        ("errorCode=409", 1, "data.errorCode"),
        ("data.errorcode=409", 1, "Did you mean data.errorCode?"),
        ("type:proces-steer", 6, "Did you mean process-steer?"),
        ("type:chta-*", 6, "Did you mean chat-*?"),
        ("type:steer", 6, "*steer*"),
        ("type:ping,pong", 6, "type:ping or type:pong"),
        ("-type:ping", 1, "not type:ping"),
        ("x from:server", 8, "client, brain"),
        ("rule:lease-lapse", 6, "Did you mean lease-lapsed?"),
        ("level>=warn", 8, "Did you mean warning?"),
        ("is:unanswerd", 4, "Did you mean unanswered?"),
        ("latency>fast", 9, "no number"),
        ("size>5x", 6, "no number"),
        ("type>5", 5, "no number"),
        ("latency>", 9, "value is missing"),
        ("data.content~[", 14, "no regular expression"),
        ("(a or b", 8, "Add )"),
        ("a)", 2, "closes nothing"),
        ("a and", 6, "ends too early"),
        ("or a", 1, "Expected a test"),
        ("a && b", 3, "as words"),
        ('a "b', 3, "never closed"),
        ("not " * 200 + "a", 1, "nest"),
        ("a " * 501, 1, "at most"),
    ],
)
def test_a_mistake_has_a_column_and_a_suggestion(text, column, advice):
    with pytest.raises(FilterError) as mistake:
        parse_filter(text)
    assert mistake.value.column == column
    assert advice in mistake.value.advice


WORDS = [
    "type",
    "level",
    "is",
    "size",
    "data.",
    "data.x.0",
    "payload",
    "session",
    "and",
    "or",
    "not",
    "ping",
    "5k",
    "²",
    *":=~<>!()\"'*[\\ ",
]


@settings(max_examples=600)
@given(text=st.lists(st.sampled_from(WORDS) | st.text(max_size=2), max_size=9).map("".join))
def test_it_fails_only_with_its_own_error(entries, text):
    assert all(completed.startswith(text) for completed in complete(text))
    try:
        matches = parse_filter(text)
    except FilterError as error:
        column = error.column
    else:
        column = 1
        assert all(matches(entry) in (True, False) for entry in entries)
    assert 1 <= column <= len(text) + 1


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("type:zzz", "No known type"),
        ("data.errCode=409", "Did you mean errorCode?"),
        ("data.server.protocolversion=1", "Did you mean protocolVersion?"),
        ("data.content", "data.content:*"),
    ],
)
def test_a_name_that_the_catalog_lacks_is_a_doubt(text, advice):
    assert advice in parse_filter(text).warning.advice
    assert parse_filter("type:ping data.blocks.0.buttons.title:*").warning is None


def test_completion_knows_fields_and_their_values():
    assert complete("not lat") == ["not latency>"]
    assert complete("(from:c") == ["(from:client"]
    assert complete("level>=w") == ["level>=warning"]
    assert complete("data.errorC") == ["data.errorCode"]


@pytest.mark.parametrize(
    ("nth", "picked"), [("2", [4]), ("2-3", [4, 6]), ("4-", [8, 10]), ("9", []), ("1-1", [2])]
)
def test_nth_counts_each_match_once_however_often_it_is_tested(nth, picked):
    sides = ("brain", "client")
    entries = [Entry(n, Frame(0, n, sides[n % 2], "{}")) for n in range(1, 11)]
    chosen = parse_filter(f"nth:{nth} from:brain")
    chosen(entries[7])
    for _ in range(2):
        assert [entry.number for entry in entries if chosen(entry)] == picked
