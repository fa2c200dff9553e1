"""Which types `learn` finds, who sends them, and with what."""

import pytest

from tests.support.java import BRAIN

READS = "Wish wish = mapper.convertValue(in.getData(), Wish.class);"


@pytest.fixture(autouse=True)
def classes(checkout):
    checkout.types("dome-open", "dome-moved")
    checkout.add("@Data @Builder public class Wish { private int degrees; }")
    checkout.add("@Data @Builder public class State { private boolean open; private Wish last; }")


def test_a_request_with_its_reply(checkout):
    checkout.handler(f"{READS} sender.sendReply(ws, in, MessageType.DOME_OPEN, new State());")
    assert checkout.learn().entry() == {
        "direction": "client-to-brain",
        "needs": "bound",
        "payload": "Wish",
        "reply": "dome-open",
        "replyPayload": "State",
    }


def test_a_handler_that_never_answers_awaits_no_reply(checkout):
    checkout.handler(f'{READS} sender.sendError(ws, in, 400, "no");')
    assert checkout.learn().entry()["reply"] is None


def test_a_reply_of_another_type_is_the_brains(checkout):
    checkout.handler("sender.sendReply(ws, in, MessageType.DOME_MOVED, new State());")
    assert checkout.learn().entry()["reply"] == "dome-moved"
    assert checkout.entry("dome-moved") == {"direction": "brain-to-client", "payload": "State"}


@pytest.mark.parametrize(
    ("before", "data", "expected"),
    [
        ("", "null", None),
        ("", "State.builder().open(true).build()", "State"),
        ("var made = State.builder().build();", "made", "State"),
        ("var b = State.builder(); b.open(true);", "b.build()", "State"),
        ("State.StateBuilder b = start();", "b.open(true).build()", "State"),
        ("State old = null;", "old.toBuilder().build()", "State"),
        ("Object made = new State();", "made", "State"),
        ("{ Wish made = null; } State made = null;", "made", "State"),
        ("", "(State) anything", "State"),
        ("", "ctx.hasSession() ? current() : null", "State"),
        ("", "this.dome.find().orElseThrow()", "State"),
        ("", "Dome.describe(1).getLast()", "Wish"),
        ("", "sky.brain.Dome.describe(1)", "State"),
        ("", 'Map.of("open", true)', "map"),
    ],
)
def test_the_ways_to_make_a_reply(checkout, before, data, expected):
    checkout.add("class Dome { Optional<State> find() {} static State describe(int a) {} }", BRAIN)
    members = "private final Dome dome; private State current() { return null; }"
    checkout.handler(f"{before} sender.sendReply(ws, in, type(), {data});", members)
    assert checkout.learn().entry()["replyPayload"] == expected


@pytest.mark.parametrize(
    "body",
    [
        "sender.sendReply(ws, in, type(), elsewhere.make());",
        "Object a = new State(); a = new Wish(); sender.sendReply(ws, in, type(), a);",
        "sender.sendReply(ws, in, type(), new State()); sender.sendReply(ws, in, type(), new Wish());",  # noqa: E501
    ],
)
def test_a_reply_that_is_unclear_is_not_guessed(checkout, body):
    checkout.handler(body)
    assert "replyPayload" not in checkout.learn().entry()
    assert "the data of the reply to dome-open" in checkout.unresolved
    assert "DomeHandler.java:6" in checkout.unresolved


@pytest.mark.parametrize(
    "body",
    [
        "Object raw = in.getData(); mapper.convertValue(raw, Wish.class);",
        "mapper.convertValue(in.getData(), new TypeReference<Wish>() {});",
        "parse(in, Wish.class);",
        "helper(in);",
        "dome.take(in);",
        f"{READS} mapper.convertValue(wish.getDegrees(), State.class);",
    ],
)
def test_the_ways_to_read_a_request(checkout, body):
    checkout.add(f"class Dome {{ void take(WebSocketEnvelope in) {{ {READS} }} }}", BRAIN)
    members = f"Dome dome; void helper(WebSocketEnvelope in) {{ {READS} helper(in); }}"
    checkout.handler(body, members)
    assert checkout.learn().entry()["payload"] == "Wish"


def test_a_request_that_is_handed_to_missing_code(checkout):
    checkout.handler("elsewhere.take(ws, in);")
    assert "reply" not in checkout.learn().entry()
    assert "whether dome-open is answered" in checkout.unresolved


@pytest.mark.parametrize(
    ("body", "needs", "sure"),
    [
        ("return true;", "any", True),
        ("return ctx.hasSession();", "bound", True),
        ("return !(ctx.hasSession());", "unbound", True),
        ("return null != ctx.getSessionId();", "bound", True),
        ("return ctx.getSessionId() == null;", "unbound", True),
        ("return ctx.hasSession() && admin(ctx);", "bound", True),
        ("return ctx.hasSession() || admin(ctx);", "any", False),
        ("if (admin(ctx)) return true; return ctx.hasSession();", "any", False),
    ],
)
def test_bind_states(checkout, body, needs, sure):
    checkout.handler("", f"public boolean canExecute(ConnectionContext ctx) {{ {body} }}")
    assert checkout.learn().entry()["needs"] == needs
    assert ("when dome-open is allowed" not in checkout.unresolved) == sure


def test_an_add_on_with_its_own_constant_and_a_base_class(checkout):
    checkout.add(
        """abstract class Base implements WsHandler {
          public boolean canExecute(ConnectionContext ctx) { return true; }
          public void handle(ConnectionContext c, WebSocketSession ws, WebSocketEnvelope in) {
            sender.sendReply(ws, in, type(), answer(in));
          }
          abstract Object answer(WebSocketEnvelope in);
        }""",
        "sky.addon",
    )
    checkout.add(
        f"""class Lamp extends Base {{
          static final String PREFIX = "lamp-", TYPE = PREFIX + "on";
          public String type() {{ return TYPE; }}
          State answer(WebSocketEnvelope in) {{ {READS} return null; }}
        }}""",
        "sky.addon",
    )
    entry = checkout.learn().entry("lamp-on")
    assert (entry["needs"], entry["payload"], entry["reply"]) == ("any", "Wish", "lamp-on")


@pytest.mark.parametrize(
    "call",
    [
        "sender.sendNotification(ws, MessageType.DOME_MOVED, state)",
        'sender.sendNotification(ws, "dome-moved", state)',
        "events.publish(id, sky.api.ws.MessageType.DOME_MOVED, state)",
        "events.publish(id, DOME_MOVED, state)",
    ],
)
def test_pushes(checkout, call):
    checkout.add(
        "import static sky.api.ws.MessageType.DOME_MOVED;"
        f"class Motor {{ void moved(State state) {{ {call}; }} }}",
        BRAIN,
    )
    assert checkout.learn().entry("dome-moved") == {
        "direction": "brain-to-client",
        "payload": "State",
    }


def test_what_is_no_push(checkout):
    push = "class Motor { void a(State s) { sendNotification(ws, MessageType.DOME_MOVED, s); } }"
    checkout.add(push, "sky.foot")
    checkout.add(push, BRAIN, "server/vance-brain/src/test/java")
    checkout.add(push, BRAIN, "server/vance-brain/target/generated")
    checkout.add(push, BRAIN, ".worktrees/old")
    checkout.add(f"import java.net.http.WebSocket; {push}", "sky.brain.caller")
    checkout.add('class Log { void a() { log.info("{}", MessageType.DOME_MOVED, 1); } }', BRAIN)
    assert checkout.learn().entry("dome-moved") == {"direction": "both"}
    assert "who sends dome-moved" in checkout.unresolved


def test_a_type_that_both_sides_send(checkout):
    checkout.handler(f"{READS} sender.sendNotification(ws, MessageType.DOME_OPEN, wish);")
    entry = checkout.learn().entry()
    assert (entry["direction"], entry["payload"]) == ("both", "Wish")


def test_a_new_channel(checkout):
    checkout.add(
        """class DomeChannel {
          static final String NAME = "domes";
          void handle(WebSocketSession ws, LiveEnvelope live) {
            WebSocketEnvelope in = unwrap(live);
            String type = in.getType();
            switch (type) {
              case "dome-tilt":
              case MessageType.DOME_OPEN: open(ws, in); break;
            }
            switch (live.getMode()) { case "fast" -> hurry(); }
          }
          void open(WebSocketSession ws, WebSocketEnvelope in) {
            mapper.convertValue(in.getData(), Wish.class);
            var out = WebSocketEnvelope.notification(MessageType.DOME_MOVED, new State());
            sender.sendOnChannel(ws, NAME, out);
          }
        }""",
        BRAIN,
    )
    rows = checkout.learn().catalog.channels
    assert set(rows["domes"]) == {"dome-open", "dome-tilt", "dome-moved", "error"}
    assert "dome-open" not in rows["session"]
    assert checkout.entry("dome-tilt", "domes")["payload"] == "Wish"
    assert checkout.entry("dome-moved", "domes")["payload"] == "State"
