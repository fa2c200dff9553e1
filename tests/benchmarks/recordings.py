"""Healthy recordings of any length, of the kinds that an all-day session is made of."""

import json
import tempfile
from functools import cache
from itertools import count
from pathlib import Path

from tests.benchmarks.peers import WORDS
from tests.support.conversation import Conversation
from vance_inspect.recording.events import Http
from vance_inspect.recording.writer import RecordingWriter


def turns(talk):
    """Turns of 50 frames: steer, progress, a tool call, 43 chunks, message, reply."""
    line = talk.bound()
    line.register()
    for turn in count():
        line.steer()
        line.progress("ENGINE_TURN_START")
        line.invoke(f"ct-{turn}")
        line.result(f"ct-{turn}", {"text": WORDS[0]})
        for index in range(43):
            line.chunk(WORDS[index & 1])
        line.appended("".join(WORDS) * 21, chatMessageId=f"{turn:024x}")
        line.progress("ENGINE_TURN_END")
        line.steered()
        yield


def requests(talk):
    line = talk.connect()
    while True:
        line.ask("project-list")
        line.answer("project-list", {"projects": [{"name": "demo", "enabled": True}]})
        yield


def connections(talk):
    """Each has five events, and a session of its own."""
    for number in count():
        line = talk.connect()
        line.bind(f"sess_{number:032x}")
        line.close()
        yield


def rest_calls(talk):
    """Reads and writes in turn, each of another document."""
    line = talk.connect()
    for number in count():
        url = f"http://localhost:9990/brain/acme/documents/{number:024x}"
        body = json.dumps({"id": f"{number:024x}", "title": WORDS[0]})
        talk.add(Http(talk.now, "GET", url, 200, 4, response_body=body))
        talk.add(Http(talk.now, "PUT", url, 200, 4, request_body=body, response_body=body))
        if number % 500 == 499:
            line.idle(1)
        yield


KINDS = {
    "turns": turns,
    "plain requests": requests,
    "connections": connections,
    "REST calls": rest_calls,
}


def events_of(kind, events):
    """At least that many, up to the end of a turn, request or connection."""
    talk = Conversation()
    for _ in kind(talk):
        yield from talk.events
        talk.events.clear()
        if talk.count >= events:
            return


def write_recording(path, events, kind=turns):
    with RecordingWriter.create(path) as writer:
        for event in events_of(kind, events):
            writer.write(event)
    return path


@cache
def folder():
    """It lasts as long as this process."""
    return tempfile.TemporaryDirectory()


@cache
def recording(events, kind=turns):
    return write_recording(Path(folder().name, f"{kind.__name__}-{events}.jsonl"), events, kind)
