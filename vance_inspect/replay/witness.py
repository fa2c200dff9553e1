"""What one side saw of a run in which the proxy's user interfered."""

from dataclasses import replace

from vance_inspect.protocol.catalog import Side
from vance_inspect.protocol.message_type import OTHER
from vance_inspect.recording.events import Close, Event, Frame, Handshake, Http, outcome_is_planted


def as_brain_saw(event: Event) -> Event | None:
    """None if the Brain never knew of the event."""
    if isinstance(event, Handshake | Http) and outcome_is_planted(event):
        return None
    return _as_seen_by("brain", event) if isinstance(event, Frame | Close) else event


def as_client_saw(event: Event) -> Event | None:
    """As if a Brain had done all that the proxy did. None if the client never knew of the event."""
    if isinstance(event, Frame | Close) and event.action:
        seen = _as_seen_by("client", event)
        return seen and replace(seen, action=None, fault=None)
    return replace(event, fault=None) if isinstance(event, Handshake) else event


def _as_seen_by(witness: Side, event: Frame | Close) -> Frame | Close | None:
    if not event.action:
        return event
    if isinstance(event, Close):
        return replace(event, sender=OTHER[witness])
    if event.sender != witness:
        return None if event.action in ("dropped", "withheld") else event
    if event.action == "edited" and event.original is not None:
        return replace(event, text=event.original, base64=None)
    return None if event.action == "injected" else event
