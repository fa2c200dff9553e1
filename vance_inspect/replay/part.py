"""The part of a recording that a replay plays, and what it has to say about the rest."""

from collections.abc import Collection

from vance_inspect.errors import InspectError
from vance_inspect.protocol.catalog import lookup
from vance_inspect.replay.compare.comparison import Difference
from vance_inspect.replay.traffic import ConnectionLog, Transmission
from vance_inspect.replay.transcript import Transcript

_PREPARATIONS = ("binds", "unbinds", "registers-tools")


def keep_connections(transcript: Transcript, numbers: Collection[int]) -> None:
    """Keep those connections and the REST writes of their time, or all if none is named."""
    if not transcript.connections:
        raise InspectError("the recording holds no Vancetope connection")
    if unknown := sorted(set(numbers) - transcript.connections.keys()):
        first, last = min(transcript.connections), max(transcript.connections)
        held = f"{first} to {last}" if first < last else f"only {first}"
        raise InspectError(f"the recording has no connection {unknown[0]}; it has {held}")
    if not numbers:
        return
    kept = [transcript.connections[number] for number in numbers]
    unwanted = {item for item in transcript.traffic if item.connection.number not in numbers}
    for write in transcript.writes.traffic:
        if any(connection.traffic[0].at <= write.at <= connection.until for connection in kept):
            unwanted.remove(write)
    _leave_out(transcript, unwanted)


def keep_chosen(transcript: Transcript, numbers: Collection[int]) -> None:
    """Keep the client's frames that are, or brought about, these events, and what they need."""
    hits = [item for item in transcript.traffic if item.number in numbers]
    chosen = {item.cause or item for item in hits}
    unwanted = {item for item in transcript.writes.traffic if item not in chosen}
    for connection in transcript.connections.values():
        if chosen.isdisjoint(connection.traffic):
            unwanted.update(connection.traffic)
            continue
        needs_session = False
        for item in reversed(connection.traffic):
            if item in chosen:
                row = lookup(item.message.channel, item.type)
                needs_session |= row is not None and row.needs == "bound"
            elif item.role in ("request", "notice") and not (needs_session and _prepares(item)):
                unwanted.add(item)
    _leave_out(transcript, unwanted)
    if not transcript.connections:
        raise InspectError("the filter matches nothing that a client sent or brought about")


def drop_unplayable(transcript: Transcript) -> list[Difference]:
    unwanted, notes = set(), []
    for connection in transcript.connections.values():
        if _never_reached_the_brain(connection):
            unwanted.update(connection.traffic)
            message = "skipped a connection that did not reach the Brain"
            notes.append(
                Difference("skipped", message, connection.number, connection.traffic[0].number)
            )
    for item in transcript.traffic:
        if item.by_client and item.unrecorded:
            unwanted.add(item)
            message = "skipped a frame that was too large to be recorded"
            notes.append(Difference("skipped", message, item.connection.number, item.number))
    _leave_out(transcript, unwanted)
    if not transcript.connections:
        raise InspectError("no connection of the recording reached the Brain")
    return notes


def _prepares(item: Transmission) -> bool:
    return not (item.traits.isdisjoint(_PREPARATIONS) or item.failed)


def _never_reached_the_brain(connection: ConnectionLog) -> bool:
    return connection.status in (None, 0, 502, 503, 504)


def _leave_out(transcript: Transcript, unwanted: set[Transmission]) -> None:
    transcript.keep(lambda item: item not in unwanted and item.cause not in unwanted)
