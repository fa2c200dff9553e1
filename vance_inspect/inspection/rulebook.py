"""Every rule by name, and the watchers that raise them."""

from collections.abc import Iterable

from vance_inspect.errors import InspectError
from vance_inspect.inspection.findings import DEFINED, Rule
from vance_inspect.inspection.recovery.watcher import Interruptions
from vance_inspect.inspection.rules import (
    binding,
    channels,
    closing,
    effects,
    endings,
    error_frames,
    frames,  # noqa: F401  The dispatcher calls this and `rest`; they are here to be listed.
    handshake,
    held_pongs,
    keep_alive,
    loops,
    pongs,
    reading,
    replies,
    rest,  # noqa: F401
    sessions,
    tools,
    transfers,
    turns,
    unknown_names,
    waiting,
    welcome,
)
from vance_inspect.inspection.watcher import Watcher
from vance_inspect.protocol.problems import did_you_mean
from vance_inspect.protocol.text import quote

# The order decides only which of an event's findings counts as its first.
WATCHERS: tuple[type[Watcher], ...] = (
    handshake.UpgradeWatcher,
    unknown_names.UnknownNames,
    replies.Replies,
    welcome.Welcome,
    sessions.SessionLife,
    binding.BindState,
    waiting.Waiting,
    reading.BrainReading,
    error_frames.ErrorFrames,
    keep_alive.KeepAlive,
    pongs.ControlPings,
    tools.Tools,
    turns.TurnWatcher,
    transfers.TransferWatcher,
    channels.Channels,
    effects.EffectWatcher,
    endings.Endings,
    held_pongs.HeldPongs,
    closing.Closing,
    loops.Loops,
    Interruptions,
)

_FAMILIES = (
    "Handshake",
    "Envelope",
    "Payload",
    "Requests and replies",
    "Connection and session",
    "Time",
    "Recovery",
    "What the Brain owes",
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
