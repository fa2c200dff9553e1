import json
import math
import random
import tempfile
from dataclasses import replace
from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Group

from tests.support.conversation import captures
from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.filter import parse_filter
from vance_inspect.inspection.findings import Finding
from vance_inspect.inspection.journal import journal_lines
from vance_inspect.inspection.pipeline import Pipeline
from vance_inspect.inspection.review import review
from vance_inspect.inspection.rules.frames import lint
from vance_inspect.protocol.catalog import OTHER
from vance_inspect.protocol.compose import compose
from vance_inspect.recording.events import Tick
from vance_inspect.recording.sources import read_events
from vance_inspect.report.events import EventLines
from vance_inspect.tui.dialogs.composer import templates
from vance_inspect.tui.drawing.chat import draw_turn
from vance_inspect.tui.drawing.jsonview import compact, indent_json
from vance_inspect.tui.drawing.lines import Hint
from vance_inspect.tui.model.index import Index
from vance_inspect.tui.model.rows import ListOptions, Rows
from vance_inspect.tui.panes.frames import VIEWS
from vance_inspect.tui.themes import DARK, console_for


@pytest.fixture
def feed():
    """Gives the index after each event."""
    with tempfile.TemporaryFile(buffering=0) as journal:
        index, pipeline = Index(journal.fileno()), Pipeline()

        def steps(events):
            for event in events:
                journal.write(journal_lines(pipeline.feed(event)))
                index.advance(math.inf)
                yield index

        yield steps


@pytest.mark.parametrize("text", ["is:unanswered", "is:flagged", "not level>=warning", "Because"])
def test_rows_found_bit_by_bit_are_those_found_in_hindsight(talk, feed, text):
    dice, line = random.Random(5), talk.bound()
    moves = [
        lambda: line.ask("project-list"),
        lambda: line.answer("project-list", {"projects": []}),
        lambda: talk.wait(40),
        line.chunk,
    ]
    for _ in range(200):
        dice.choice(moves)()
    wanted, rows = parse_filter(text), None
    for index in feed(talk.events):
        rows = Rows(index, ListOptions(wanted)) if rows is None else rows
        rows.advance(math.inf)
    expected = [entry.number for entry in review(talk.events) if entry.number and wanted(entry)]
    assert list(rows.numbers) == expected != []
    assert index.findings.totals.total() == len(talk.findings)


def test_each_connection_folds_its_own_run(talk, feed):
    ada, grace = talk.bound(), talk.bound(user="grace")
    first, second, third = ada.chunk(), grace.chunk(), ada.chunk()
    grace.chunk()
    message, later = ada.appended(), ada.chunk()
    *_, index = feed(talk.events)
    rows = Rows(index, ListOptions(fold=True))
    rows.advance(math.inf)
    assert list(rows.numbers)[-4:] == [first, second, message, later]
    assert list(rows.run(first)) == [first, third]


def test_percentiles_go_by_nearest_rank(talk, feed):
    line = talk.connect()
    for ms in range(10, 1010, 10):
        line.ask("project-list")
        talk.now += ms - 10
        line.answer("project-list", {"projects": []})
    *_, index = feed(talk.events)
    tally = index.statistics.types["project-list"]
    assert [tally.percentile(p) for p in (50, 95, 99, 100)] == [500, 950, 990, 1000]
    assert sum(index.statistics.traffic(70)[0]) == 202


@pytest.mark.parametrize("to", ["brain", "client"])
def test_every_template_is_valid(to):
    for name, frame in templates(to).items():
        found = lint(compose(json.dumps(frame), to, "sess_1"), OTHER[to])
        assert [v.message for v in found if v.rule.level in ("error", "warning")] == [], name


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


@given(VALUES)
def test_indenting_json_for_the_editor_keeps_its_meaning(value):
    shown = indent_json(json.dumps(value, ensure_ascii=False))
    assert json.loads(compact(shown)) == value
    assert len(shown.splitlines()) == shown.count("\n") + 1


def test_json_is_shown_as_it_was_sent():
    text = '{"a":1.50,"a":123456789012345678901234567890,"b":[{},[]]}'
    assert compact(indent_json(text)) == text


@pytest.mark.parametrize("path", captures("*/*.jsonl"))
def test_every_real_event_and_turn_can_be_drawn(path, feed):
    *_, index = feed(read_events(path))
    # One of each type, and each that is flagged.
    numbers = {tally: n for n, tally in enumerate(index.statistics.by_event) if n}.values()
    numbers = {*numbers, *(n for n, flag in enumerate(index.findings.flagged) if flag)}
    drawings = [VIEWS["Overview"](index, index.entry(number)) for number in numbers]
    drawings += [draw_turn(index, turn) for turn in index.turns.all[:3]]
    for drawing in drawings:
        parts = islice((part for part in drawing if not isinstance(part, Hint)), 15)
        assert "".join(segment.text for segment in console_for(DARK).render(Group(*parts))).strip()


def test_a_finding_that_changes_is_counted_and_printed_as_it_now_stands(talk):
    line = talk.bound()
    asked = line.steer()
    warning = Finding("turn-stalled", "warning", asked, 1, "Silent.", id=1)
    note = replace(warning, rule="follow-on", level="note")
    changes = [warning, replace(warning, related=[1]), note, replace(note, withdrawn=True)]
    with tempfile.TemporaryFile(buffering=0) as journal:
        index, lines, seen, printed = Index(journal.fileno()), EventLines(), [], []
        journal.writelines(map(journal_lines, map(Pipeline().feed, talk.events)))
        for finding in changes:
            journal.write(journal_lines(Entry(0, Tick(talk.now), late=[finding])))
            index.advance(math.inf)
            groups = [(group.rule, *group.events) for group in index.findings.groups()]
            seen.append((+index.findings.totals, groups, index.entry(asked).level))
            printed.append(lines.findings([finding]).strip())
    assert seen == [
        *[({"warning": 1}, [("turn-stalled", asked)], "warning")] * 2,
        ({"note": 1}, [("follow-on", asked)], "note"),
        ({}, [], None),
    ]
    assert printed == [
        "warning: turn-stalled at #5: Silent.",
        "",
        "note: follow-on at #5 (was warning: turn-stalled): Silent.",
        "withdrawn: follow-on at #5: Silent.",
    ]
