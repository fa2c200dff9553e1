"""Every rule by name, and the watchers in the order in which they see a frame."""

from collections.abc import Iterable

from vance_inspect.errors import InspectError
from vance_inspect.inspection.connection import Watcher
from vance_inspect.inspection.findings import DEFINED, Rule
from vance_inspect.inspection.rules import (
    binding,
    channels,
    closing,
    error_frames,
    frames,
    handshake,
    intake,
    keep_alive,
    replies,
    rest,
    tools,
    transfers,
    turns,
    waiting,
    welcome,
)
from vance_inspect.protocol.problems import did_you_mean
from vance_inspect.protocol.text import quote

# These have no watcher; the Inspector calls them. They are named here to have their rules listed.
_CALLED = (closing, frames, handshake, intake, rest)

# Replies come first, since the others ask what a frame answers.
WATCHERS: tuple[type[Watcher], ...] = (
    replies.Replies,
    welcome.Welcome,
    binding.Binding,
    waiting.Waiting,
    error_frames.ErrorFrames,
    keep_alive.KeepAlive,
    tools.Tools,
    turns.Turns,
    transfers.Transfers,
    channels.Channels,
)

_FAMILIES = (
    "Handshake",
    "Envelope",
    "Payload",
    "Requests and replies",
    "Connection and session",
    "Time",
    "Tools, transfers and channels",
    "Blocks",
    "Consequences",
    "The Inspector's own limits",
)
RULES: dict[str, Rule] = {
    rule.name: rule
    for rule in sorted(DEFINED.values(), key=lambda rule: (_FAMILIES.index(rule.family), rule.name))
}


def rule_named(name: str) -> Rule:
    if rule := RULES.get(name.strip().lower()):
        return rule
    hint = did_you_mean(name, RULES) or " `vance-inspect rules` lists them."
    raise InspectError(f"there is no rule {quote(name)}.{hint}")


def rule_names(given: Iterable[str]) -> frozenset[str]:
    """Check names that a user typed, singly or joined by commas."""
    return frozenset(rule_named(name).name for names in given for name in names.split(","))
