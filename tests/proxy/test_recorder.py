import asyncio
import threading

from tests.support.live import until
from vance_inspect.inspection.pipeline import Pipeline
from vance_inspect.proxy import recorder
from vance_inspect.recording.events import Frame
from vance_inspect.recording.redaction import Redactor
from vance_inspect.recording.sources import read_events
from vance_inspect.recording.writer import RecordingWriter


async def test_the_recording_goes_on_past_the_journal_limit(talk, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(recorder, "MAX_JOURNAL_BYTES", 8192)
    line = talk.bound()
    for _ in range(100):
        line.chunk()
    with RecordingWriter.create(tmp_path / "journal") as journal:
        keeper = recorder.Recorder(journal, Pipeline(), Redactor())
        keeper.start_recording(str(tmp_path / "kept.jsonl"), force=False)
        for event in talk.events:
            keeper.submit(event)
            keeper.drain()
        keeper.close()
    assert 8192 < (tmp_path / "journal").stat().st_size < 9216
    assert caplog.text.count("the journal has reached 8.0 KiB") == 1
    kept = [event for event in read_events(tmp_path / "kept.jsonl") if isinstance(event, Frame)]
    assert kept == talk.events[1:]


async def test_the_loop_runs_on_while_a_large_frame_is_searched(talk, tmp_path):
    line, may_end, entries = talk.bound(), threading.Event(), []
    large = line.steer("PASSWORD=swordfish " * 5000)
    line.steered()

    def slow(event):
        if "swordfish" in (getattr(event, "text", None) or ""):
            assert may_end.wait(30)
        return Redactor()(event)

    with RecordingWriter.create(tmp_path / "journal") as journal:
        keeper = recorder.Recorder(journal, Pipeline(entries.append), slow)
        for event in talk.events:
            keeper.submit(event)
        await until(lambda: len(entries) == large - 1)
        may_end.set()
        await until(lambda: len(entries) == large + 1)
        keeper.close()
    assert entries[large - 1].message.text("content") == "PASSWORD=REDACTED " * 5000


async def test_the_loop_runs_on_within_a_batch(talk, tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "_SLICE_SECONDS", -1)
    talk.bound()
    order = []

    def sink(entry):
        order.append(entry.number)
        asyncio.get_running_loop().call_soon(order.append, "relay")

    with RecordingWriter.create(tmp_path / "journal") as journal:
        keeper = recorder.Recorder(journal, Pipeline(sink), Redactor())
        for event in talk.events:
            keeper.submit(event)
        await until(lambda: len(order) == 2 * len(talk.events))
        assert order[:5] == [1, "relay", 2, "relay", 3]
        keeper.close()


async def test_a_chunk_like_the_last_is_recorded_without_being_parsed(talk, tmp_path):
    line, entries = talk.bound(), []
    line.steer()
    chunks = [line.chunk(word) for word in ("The ", "sky ", "clears ", "at ", "nine.")]
    with RecordingWriter.create(tmp_path / "journal") as journal:
        keeper = recorder.Recorder(journal, Pipeline(entries.append), Redactor())
        for event in talk.events:
            keeper.submit(event)
        keeper.close()
    assert [entries[number - 1].decoded for number in chunks[2:]] == [None] * 3
