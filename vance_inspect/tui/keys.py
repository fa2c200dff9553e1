"""Every action of the main screen. The bindings, the help and the palette are built from it."""

from typing import NamedTuple

from textual.binding import Binding, BindingType


class Key(NamedTuple):
    key: str
    action: str
    title: str
    footer: str = ""
    """Its name in the footer, if it has a place there."""
    live: bool = False
    """It needs a running proxy."""


GROUPS: dict[str, list[Key]] = {
    "Find": [
        Key("/", "filter", "Filter the frames", "Filter"),
        Key("n", "finding(False)", "Next finding", "Finding"),
        Key("N", "finding(True)", "Previous finding"),
        Key("p", "pair", "Go between a request and its reply", "Pair"),
        Key("#", "go_to", "Go to an event by number"),
        Key("o", "only('connection')", "Only this connection"),
        Key("u", "only('group')", "Only this turn or transfer"),
        Key("=", "only('type')", "Only this type"),
        Key("escape", "back", "Go back: stop the work under way, unzoom, remove the filter"),
    ],
    "View": [
        Key("f", "follow", "Follow new traffic"),
        Key("z", "fold", "Fold or unfold stream chunks", "Fold"),
        Key("Z", "fold_rest", "Unfold or fold runs of REST calls"),
        Key("h", "keep_alives", "Hide or show keep-alives"),
        Key("x", "clear", "Clear the view; nothing is lost"),
        Key("X", "restore", "Bring back what was cleared"),
        Key("d", "detail", "Detail: overview, JSON or raw text; in Turns, waterfall or chat"),
        Key("m", "zoom", "Maximise or restore the detail"),
        Key("|", "flip", "The detail below the list, or beside it"),
        Key("T", "clock", "Time of day, or seconds since the start"),
        Key("t", "app.switch_theme", "Dark or light theme"),
    ],
    "Tabs": [
        Key("1", "tab('frames')", "Frames"),
        Key("2", "tab('findings')", "Findings by rule"),
        Key("3", "tab('connections')", "Connections"),
        Key("4", "tab('turns')", "Turns: where the time went, and the chat"),
        Key("5", "tab('statistics')", "Statistics by type and by REST route"),
        Key("6", "last_tab", "Faults and held frames, or a replay's result"),
    ],
    "Save": [
        Key("r", "record", "Start or stop recording", "Record", live=True),
        Key("s", "save", "Save everything seen so far", "Save"),
        Key("e", "export", "Export a report, a HAR or a part", "Export"),
        Key("c", "comment", "Comment on this event"),
        Key("y", "copy", "Copy this frame"),
        Key("w", "write", "Save this frame to a file"),
    ],
    "Act": [
        Key("i", "inject(False)", "Inject a frame", "Inject", live=True),
        Key("I", "inject(True)", "Inject a copy of this frame", live=True),
        Key("b", "fault", "Set a fault: hold, fail, edit, cut…", "Fault", live=True),
        Key("a", "release(False)", "Release a held frame", live=True),
        Key("A", "release(True)", "Release all held frames", live=True),
        Key("K", "close_connection", "Close or cut a connection", live=True),
        Key("R", "replay", "Replay against a Brain", "Replay"),
        Key("v", "reproduce", "Check whether the selected finding still occurs", "Reproduce"),
    ],
    "General": [
        Key("?", "help", "Help", "Help"),
        Key(":", "app.command_palette", "Command palette (also ctrl+p)"),
        Key("q", "leave", "Quit, or leave a replay (ctrl+c quits from anywhere)", "Quit"),
    ],
}
# By importance, as a narrow footer leaves out the last ones.
_FOOTER = (
    "Help",
    "Quit",
    "Filter",
    "Finding",
    "Inject",
    "Fault",
    "Record",
    "Save",
    "Export",
    "Replay",
    "Reproduce",
    "Pair",
    "Fold",
    "",
)
KEYS = [key for keys in GROUPS.values() for key in keys]
LIVE_ACTIONS = {key.action.partition("(")[0] for key in KEYS if key.live}


def bindings() -> list[BindingType]:
    """With priority, a key has acted before the next is routed, so `/type` cannot go astray."""
    ordered = sorted(KEYS, key=lambda key: _FOOTER.index(key.footer))
    return [
        Binding(key.key, key.action, key.footer, bool(key.footer), priority=key.key != "escape")
        for key in ordered
    ]
