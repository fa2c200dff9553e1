"""Finds the events whose content `reproduce` needs, to warn when they are scrubbed."""

from collections.abc import Container, Iterable

from vance_inspect.conversation.window import SHARED_WINDOW, Window
from vance_inspect.inspection.entry import LinkedEntry
from vance_inspect.recording.scrubbing.policies import frame_policy, has_free_text

_MOST = 10


def needed_content(entries: Iterable[LinkedEntry], asked: Container[int] | None) -> list[int]:
    """The client's frames with free text that led to a problem, or to a finding that was `asked`
    for: the request, the prompt of its turn, and the registration of a tool that the turn called.
    """
    led_to: Window[int, set[int]] = Window(SHARED_WINDOW)
    registered: Window[int | None, int] = Window(SHARED_WINDOW)
    needed: set[int] = set()
    for entry in entries:
        turn, causes = entry.linked.turn, set[int]()
        if entry.sender == "client" and "registers-tools" in entry.traits:
            registered.put(entry.event.connection, entry.number)
        elif entry.sender == "client":
            if has_free_text(entry.message.root, frame_policy(entry.message, "client")):
                causes.add(entry.number)
        elif "calls-tool" in entry.traits:
            causes.update(filter(None, [registered.get(entry.event.connection)]))
        for earlier in filter(None, (entry.request, entry.group, turn.first if turn else None)):
            causes |= led_to.get(earlier) or set()
        if causes and "streams" not in entry.traits:
            led_to.put(entry.number, causes)
        for finding in entry.findings:
            if finding.at_least("warning") if asked is None else entry.number in asked:
                if finding.blame == "client":  # Its mistake comes back whatever the frame says.
                    needed |= causes - {entry.number}
                else:
                    needed.update(causes, *(led_to.get(each) or () for each in finding.related))
        if len(needed) >= _MOST:
            break
    return sorted(needed)
