"""The part of a recording that a replay plays, and the notes about the rest."""

from collections.abc import Collection, Container

from vance_inspect.errors import InspectError
from vance_inspect.protocol.catalog import lookup
from vance_inspect.replay.compare.comparison import Difference
from vance_inspect.replay.traffic import Transmission
from vance_inspect.replay.transcript import Transcript

_PREPARATIONS = ("binds", "unbinds", "registers-tools")
_NEVER_REACHED_THE_BRAIN = (None, 0, 502, 503, 504)


def keep_connections(transcript: Transcript, numbers: Collection[int]) -> None:
    """Keep those connections and the REST writes of their time, or all if none is named."""
    if not transcript.connections:
        raise InspectError(
            "the recording holds no Vancetope connection of a client; "
            "sockets between pods are not played"
        )
    if unknown := sorted(number for number in numbers if number not in transcript.connections):
        first, last = min(transcript.connections), max(transcript.connections)
        held = f"{first} to {last}" if first < last else f"only {first}"
        raise InspectError(f"the recording has no connection {unknown[0]}; it has {held}")
    if not numbers:
        return
    logs = [transcript.connections[number] for number in numbers]

    def is_wanted(item: Transmission) -> bool:
        if item.role == "write":
            return any(log.traffic[0].at <= item.at <= log.until for log in logs)
        return item.connection.number in numbers

    _leave_out(transcript, {item for item in transcript.traffic if not is_wanted(item)})


def keep_chosen(transcript: Transcript, numbers: Collection[int]) -> None:
    """Keep the client's frames that are, or brought about, these events, and what they need."""
    chosen = {item.cause or item for item in transcript.traffic if item.number in numbers}
    unwanted = set(transcript.writes.traffic) - chosen
    for connection in transcript.connections.values():
        untouched, needs_session = chosen.isdisjoint(connection.traffic), False
        for item in reversed(connection.traffic):
            if item in chosen:
                row = lookup(item.message.channel, item.type)
                needs_session |= row is not None and row.needs == "bound"
            elif untouched or (
                item.role in ("request", "notice") and not (needs_session and _prepares(item))
            ):
                unwanted.add(item)
    _leave_out(transcript, unwanted)
    if not transcript.connections:
        raise InspectError("the filter matches nothing that a client sent or brought about")


def drop_unplayable(transcript: Transcript) -> list[Difference]:
    unwanted, notes = set[Transmission](), []
    for connection in transcript.connections.values():
        if connection.status in _NEVER_REACHED_THE_BRAIN:
            unwanted.update(connection.traffic)
            message = "skipped a connection that did not reach the Brain"
            notes.append(Difference.at("skipped", message, connection.traffic[0], None))
    for item in transcript.traffic:
        if item.by_client and item.unrecorded:
            unwanted.add(item)
            message = "skipped a frame that was too large to be recorded"
            notes.append(Difference.at("skipped", message, item, None))
    _leave_out(transcript, unwanted)
    if not transcript.connections:
        raise InspectError("no connection of the recording reached the Brain")
    return notes


def _prepares(item: Transmission) -> bool:
    return not (item.traits.isdisjoint(_PREPARATIONS) or item.failed)


def _leave_out(transcript: Transcript, unwanted: Container[Transmission]) -> None:
    """Leave out these, and what they caused."""
    transcript.leave_out(lambda item: item in unwanted or item.cause in unwanted)
