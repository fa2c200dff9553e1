"""The Markdown report, as a Markdown parser sees it."""

import json
import re

import pytest
from markdown_it import MarkdownIt

from tests.support.conversation import captures
from vance_inspect.inspection.filter import parse_filter
from vance_inspect.inspection.rulebook import RULES
from vance_inspect.recording.events import Comment
from vance_inspect.recording.sources import read_events
from vance_inspect.report.export import export
from vance_inspect.report.part import Selection

HOSTILE = "EVIL`|\\| ```\n```\n~~~\n# @all <img src=x> ;%%{init}$$ \x1b[2J\u2028</details>"
DIAGRAM_LINE = re.compile(
    r"sequenceDiagram|    participant \w+ as [\w ,]+"
    r"|    (Note over \w+,B|\w+(->>|-->>|-x)\w+): ([\w .,/()'→…×-]|#\d+;)+"
)


@pytest.fixture
def report(tmp_path):
    def report(events, **options):
        export(events, path := tmp_path / "report.md", force=True, **options)
        text = path.read_text()
        assert len(text.encode()) <= 65_536
        assert all(map(DIAGRAM_LINE.fullmatch, fences(text, "mermaid")[0].splitlines()))
        return text

    return report


def tokens(text):
    return MarkdownIt().enable("table").parse(text)


def fences(text, language):
    return [token.content for token in tokens(text) if token.info == language]


def test_a_report_has_all_that_a_maintainer_asks_for(report, talk):
    line = talk.bound()
    line.idle(60)
    for _ in range(30):
        line.chunk()
    wrong = line.ask("session-list", {"project_id": "demo"})
    line.answer("session-list", {"sessions": []})
    talk.add(Comment(talk.now, "The list is\nunfiltered.", wrong))
    text = report(talk.events, source="/home/ada/my bug.har")
    assert text.startswith(f"## Vancetope traffic: `field-misspelt` at event {wrong}\n")
    assert "| Client | `foot 1.2.3` |\n| Brain | `0.3.0, protocol 1` |" in text
    assert RULES["field-misspelt"].explanation in text
    assert "The list is\nunfiltered.\n" in fences(text, "text")
    assert fences(text, "mermaid")[0].splitlines()[-4:] == [
        "    B->>C1: 11. chat-message-stream-chunk ×30",
        f"    C1->>B: {wrong}. session-list",
        "    Note over C1,B: WARNING field-misspelt",
        f"    B-->>C1: {wrong + 1}. session-list 0 sessions",
    ]
    assert json.loads(talk.events[-3].text) in map(json.loads, fences(text, "json"))
    assert "vance-inspect replay 'my bug.har' --to " in fences(text, "sh")[0]
    assert text.splitlines()[-2].startswith("vance-inspect reproduce 'my bug.har' --to ")


def test_a_selection_keeps_the_wholes_numbers_and_findings(report, talk):
    line = talk.connect()
    line.ask("proces-list")
    unbound = line.steer("needle")
    text = report(talk.events, selection=Selection(parse_filter("needle")), scrub=True)
    assert f"`session-required` at event {unbound}" in text
    assert "type-unknown" not in text
    assert "needle" not in text
    assert "replay report.scrubbed.jsonl" in text


def test_traffic_stays_inside_code(report, talk):
    line = talk.upgrade({"X-Vance-Client-Version": HOSTILE})
    line.welcome(server={"version": HOSTILE, "protocolVersion": HOSTILE})
    line.ask(HOSTILE, {HOSTILE: HOSTILE})
    line.raw("client", HOSTILE + "`" * 5000)
    line.close("brain", 4000, HOSTILE)
    talk.add(Comment(talk.now, HOSTILE))
    text = report(talk.events, source=HOSTILE.replace("/", ""))
    assert text.count("EVIL") > 12
    assert "\x1b" not in text
    parsed = tokens(text)
    inline = [child for token in parsed for child in token.children or ()]
    prose = [t.content for t in parsed + inline if t.type not in ("fence", "code_inline", "inline")]
    assert not re.search("EVIL|@all|<img", "".join(prose))
    assert sum(token.type == "td_open" for token in parsed) == 10
    assert parsed[-1].info == "sh"


def test_the_worst_recording_fits_an_issue(report, talk):
    wide = "🙂\x1b" * 3000
    for number in range(12):
        line = talk.bound(headers={"X-Vance-Client-Version": f"1.0.{number}"})
    for _ in range(12):
        line.appended(wide, meta={f"{wide[:60]}{key}": wide[:500] for key in range(50)})
    for number in range(1, 300):
        line.ask("🙂" * (number % 50) + "x" * (number // 50 + 1), {"a": [wide] * 3})
        talk.add(Comment(talk.now, wide, number))
    text = report(talk.events)
    assert text.count("more did not fit here") == 2
    assert "🙂" in "".join(fences(text.partition("### Comments")[2].partition("###")[0], "text"))
    assert tokens(text)[-1].info == "sh"


@pytest.mark.parametrize("source", captures("*/*.jsonl"))
def test_a_capture_is_reported(report, source):
    healthy = "no problem flagged" in report(read_events(source)).partition("\n")[0]
    assert healthy == (source.parent.name in ("healthy", "pair") or source.stem == "pod-chat")
