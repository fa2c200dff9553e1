"""The part of a recording that a replay plays, and what it has to say about the rest."""

from collections.abc import Collection

from vance_inspect.errors import InspectError
from vance_inspect.protocol.catalog import lookup
from vance_inspect.replay.compare.comparison import Difference
from vance_inspect.replay.traffic import Transmission
from vance_inspect.replay.transcript import Transcript

_PREPARATIONS = ("binds", "unbinds", "registers-tools")
_NEVER_REACHED_THE_BRAIN = "ifnull(status, 0) IN (0, 502, 503, 504)"


class Numbers(bytearray):
    """A flag for each event of a transcript, by its number."""

    def __init__(self, transcript: Transcript) -> None:
        super().__init__(transcript.last_number + 1)


def keep_connections(transcript: Transcript, numbers: Collection[int]) -> None:
    """Keep those connections and the REST writes of their time, or all if none is named."""
    if not transcript.connections.rows:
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
    spans = [(log.traffic[0].at, log.until) for log in logs]
    unwanted = Numbers(transcript)
    for item in transcript.traffic:
        in_time = item.role == "write" and any(start <= item.at <= end for start, end in spans)
        unwanted[item.number] = not (in_time or item.connection_number in numbers)
    leave_out(transcript, unwanted)


def keep_chosen(transcript: Transcript, numbers: Collection[int]) -> None:
    """Keep the client's frames that are, or brought about, these events, and what they need."""
    chosen, unwanted = Numbers(transcript), Numbers(transcript)
    for item in transcript.traffic:
        chosen[item.cause_number or item.number] |= item.number in numbers
    for item in transcript.writes.traffic:
        unwanted[item.number] = not chosen[item.number]
    for connection in transcript.connections.rows:
        untouched = not any(chosen[item.number] for item in connection.traffic)
        needs_session = False
        for item in reversed(connection.traffic):
            if chosen[item.number]:
                row = lookup(item.message.channel, item.type)
                needs_session |= row is not None and row.needs == "bound"
            elif untouched or item.role in ("request", "notice"):
                unwanted[item.number] = not (needs_session and _prepares(item))
    leave_out(transcript, unwanted)
    if not transcript.connections.rows:
        raise InspectError("the filter matches nothing that a client sent or brought about")


def drop_unplayable(transcript: Transcript) -> list[Difference]:
    unwanted, notes = Numbers(transcript), []
    for connection in transcript.connections.rows.where(_NEVER_REACHED_THE_BRAIN):
        for item in connection.traffic:
            unwanted[item.number] = True
        message = "skipped a connection that did not reach the Brain"
        notes.append(Difference.at("skipped", message, connection.traffic[0], None))
    for item in transcript.traffic.where("by_client AND unrecorded"):
        unwanted[item.number] = True
        message = "skipped a frame that was too large to be recorded"
        notes.append(Difference.at("skipped", message, item, None))
    leave_out(transcript, unwanted)
    if not transcript.connections.rows:
        raise InspectError("no connection of the recording reached the Brain")
    return notes


def _prepares(item: Transmission) -> bool:
    return not (item.traits.isdisjoint(_PREPARATIONS) or item.failed)


def leave_out(transcript: Transcript, unwanted: Numbers) -> None:
    """These, and what they caused."""
    transcript.store.define("unwanted", unwanted.__getitem__)
    transcript.leave_out("unwanted(number) OR unwanted(cause_number)")
