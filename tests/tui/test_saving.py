import json
from pathlib import Path

import vance_inspect
from tests.support.live import recorded
from tests.tui.driver import viewing


async def test_a_comment_on_a_file_is_saved_elsewhere_and_not_lost_unasked(bug):
    original = bug.read_bytes()
    async with viewing(bug) as user:
        await user.press("n", "c", *"odd", "enter")
        await user.sees("✎ odd")
        await user.press("q")
        await user.sees("1 comment would be lost")
        await user.press("escape", "s")
        await user.is_told("Saved 23 events")
        await user.press("q")
        await user.until(lambda: user.app.return_code == 0)
    [comment] = recorded(next(Path().glob("vance-*.jsonl")), "comment")
    assert (comment["text"], comment["event"]) == ("odd", 20)
    assert bug.read_bytes() == original


async def test_export_takes_the_filtered_part_and_scrubs(bug):
    async with viewing(bug) as user:
        await user.filter("connection:1")
        await user.press("e")
        await user.fill(path=str(bug), force=True)
        await user.press("enter")
        await user.sees("is the file being exported")
        await user.fill(path="part.jsonl", scrub=True)
        await user.press("enter")
        await user.is_told("scrubbed")
        await user.press("e", "enter")
        await user.is_told(".md")
    assert {frame["connection"] for frame in recorded("part.jsonl", "frame")} == {1}
    assert "sky blue" not in Path("part.jsonl").read_text()
    assert "mermaid" in next(Path().glob("*.md")).read_text()


async def test_a_scrubbed_report_does_not_name_the_file_in_view(bug):
    async with viewing(bug) as user:
        await user.press("e")
        await user.fill(path=f"{bug.stem}.md")
        await user.press("enter")
        await user.is_told(f"It refers to {bug.stem}.scrubbed.jsonl")
    assert bug.name not in Path(f"{bug.stem}.md").read_text()
    beside = Path(f"{bug.stem}.scrubbed.jsonl")
    assert "sky blue" not in beside.read_text()
    found = [[(p.rule, p.event) for p in vance_inspect.check(f).problems] for f in (bug, beside)]
    assert found[0] == found[1] != []


async def test_a_frame_is_copied_or_written_exactly(bug, talk, monkeypatch):
    async with viewing(bug) as user:
        await user.press("j", "y")
        await user.is_told("Asked the terminal")
        assert user.app.clipboard == talk.events[1].text
        monkeypatch.setenv("TERM", "linux")
        await user.press("y")
        await user.is_told("This terminal cannot copy")
        await user.press("w", "enter")
        await user.is_told("Saved #2")
        await user.press("w", "enter")
        await user.sees("exists", "tick “Overwrite")
    assert Path("frame-2.json").read_text() == talk.events[1].text
    assert json.loads(Path("frame-2.json").read_text())["payload"]["type"] == "welcome"


async def test_the_selected_finding_is_exported_with_one_event_kept(bug):
    async with viewing(bug) as user:
        await user.press("n", "e")
        await user.fill(path="small.jsonl", part=20, keep="event:20")
        await user.press("ctrl+s")
        await user.sees("to keep some events, tick Scrub")
        await user.fill(scrub=True)
        await user.press("ctrl+s")
        await user.is_told("Not scrubbed: #20.")
    report = vance_inspect.check("small.jsonl")
    assert (report.events, [problem.event for problem in report.problems]) == (4, [3])


async def test_a_key_in_an_older_recording_is_shown_but_not_saved(talk, tmp_path):
    secret = "Zq7xR9fT3kLp0aB2" * 2
    talk.bound().steer(f"Use sk-ant-{secret}")
    async with viewing(older := talk.save(tmp_path / "older.jsonl")) as user:
        await user.press("G")
        await user.sees(secret)
        await user.press("w", "enter")
        await user.is_told("Saved #5")
        await user.press("s")
        await user.is_told("Saved 5 events")
        await user.press("e")
        await user.fill(path="out.har")
        await user.press("enter")
        await user.is_told("out.har")
    written = [path.read_text() for path in tmp_path.glob("*.*") if path != older]
    assert ["Use REDACTED" in text and secret not in text for text in written] == [True] * 3
