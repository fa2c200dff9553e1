"""Compares how two paired connections began and how they ended."""

from vance_inspect.recording.events import Close
from vance_inspect.replay.compare.comparison import Difference
from vance_inspect.replay.compare.worksheet import ConnectionPairs, Worksheet
from vance_inspect.replay.traffic import ConnectionLog


def compare_upgrades(sheet: Worksheet, pairs: ConnectionPairs) -> ConnectionPairs:
    """Returns the pairs whose upgrades ended alike. The traffic of the rest is not compared."""
    paired = {*pairs, *pairs.values()}
    for log in (*sheet.a.connections.values(), *sheet.b.connections.values()):
        if log not in paired:
            sheet.report_unpaired("connection", "the connection", log.traffic[0])
            sheet.explain(*log.traffic)
    sheet.result.connections = len(pairs)
    for old, new in pairs.items():
        if old.opening and new.opening:
            sheet.partners[old.opening] = new.opening
        if old.gaps or new.gaps:
            message = "a recording has gaps here; what it lacks does not count as a difference"
            sheet.result.notes.append(Difference("connection", message, old.number))
        if old.status != new.status:
            was, now = old.status or "nothing", new.status or "nothing"
            message = f"the upgrade was answered with {was}, now with {now}"
            sheet.report("handshake", message, old.opening, new.opening)
            sheet.explain(*old.traffic, *new.traffic)
    return {old: new for old, new in pairs.items() if old.status == new.status}


def compare_closes(sheet: Worksheet, old: ConnectionLog, new: ConnectionLog) -> None:
    was, now = ending(old), ending(new)
    if was == now or old.end_unknown or new.end_unknown:
        return
    closes = [close for close in (old.close, new.close) if close]
    if len(closes) == 1 and closes[0].by_client:
        return  # One recording stopped before its client left.
    message = f"the connection was {was}, is now {now}"
    sheet.report("close", message, old.close, new.close, note=old.gaps or new.gaps)
    sheet.explain(*closes)


def ending(connection: ConnectionLog) -> str:
    event = connection.close.event if connection.close else None
    if not isinstance(event, Close):
        return "left open"
    return f"closed by the {'Brain' if event.sender == 'brain' else 'client'} with {event.code}"
