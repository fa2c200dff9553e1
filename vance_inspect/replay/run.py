"""Replaying the client's side of a recording against a Brain: the entry point."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable

from vance_inspect.client.clock import Clock
from vance_inspect.client.login import Logins
from vance_inspect.inspection.findings import Finding
from vance_inspect.inspection.pipeline import Sink
from vance_inspect.inspection.rules.loops import RETRY_LOOP, TAKEOVER_LOOP
from vance_inspect.inspection.rules.sessions import BOUND_TWICE
from vance_inspect.protocol.text import clip
from vance_inspect.recording.events import Event
from vance_inspect.replay.compare.comparer import Criteria, Run, compare_runs
from vance_inspect.replay.compare.comparison import Comparison, Difference
from vance_inspect.replay.options import Options, Progress
from vance_inspect.replay.planning.analysis import RecordingAnalysis
from vance_inspect.replay.planning.planner import plan_replay
from vance_inspect.replay.player.player import Played, Player
from vance_inspect.replay.player.users import Users
from vance_inspect.replay.traffic import Transmission
from vance_inspect.replay.transcript import SETUP_ID, Transcript


async def replay(
    events: Iterable[Event],
    logins: Logins,
    options: Options | None = None,
    *,
    on_entry: Sink = lambda entry: None,
    on_progress: Callable[[Progress], None] = lambda progress: None,
    clock: Clock | None = None,
) -> Comparison:
    """Play `events`, and compare the new run (B) with them (A).

    `on_entry` gets each entry of the new run, redacted; connections keep their recorded numbers.
    `events` is read in a thread. Cancelling cuts the connections. Raises InspectError if there is
    nothing to play, or the target cannot be reached or refuses the credentials.
    """
    options = options or Options()
    analysis = await asyncio.to_thread(RecordingAnalysis, events, options)
    analysis.keep_playable()
    bugs = analysis.bugs(analysis.problems)
    planned = await asyncio.to_thread(plan_replay, analysis, bugs, whole=True)
    player = Player(planned.plan, logins, options, on_entry, on_progress, clock=clock)
    played = await player.play()
    return await asyncio.to_thread(_compare, analysis, player, played, options)


def _shared_logins(recorded: Transcript, users: Users) -> list[Difference]:
    identities = users.identities
    if len({identity.token for identity in identities.values()}) == len(identities):
        return []
    players: dict[tuple[str, str], set[str]] = defaultdict(set)
    for connection in recorded.connections.values():
        if (user := connection.user) and user in identities:
            for session in connection.sessions():
                players[session, identities[user].token].add(clip(user))
    groups = {" and ".join(sorted(names)) for names in players.values() if len(names) > 1}
    advice = "--token USER=TOKEN and --user USER=NAME give each their own"
    return [
        Difference("credentials", f"one login plays {names}, who shared a session; {advice}")
        for names in sorted(groups)
    ]


def _is_setup(item: Transmission | None) -> bool:
    """Whether it is a request that the replay has added, or the answer to one."""
    return item is not None and ((item.cause or item).message.id or "").startswith(SETUP_ID)


def _compare(
    analysis: RecordingAnalysis, player: Player, played: Played, options: Options
) -> Comparison:
    skipped = played.skipped
    analysis.transcript.leave_out(
        lambda item: (item.cause or item).number in skipped and (item.cause or item).role != "write"
    )
    recorded = Run(analysis.transcript, analysis.problems)
    shared = _shared_logins(recorded.transcript, player.users)
    criteria = Criteria(options.exact, options.ignore_paths, options.names, player.users.renamed)
    transcript = player.live.transcript
    transcript.finish()
    in_recording = {finding.rule for finding in recorded.findings}
    artefacts = {BOUND_TWICE.name} if shared else set()
    artefacts |= {RETRY_LOOP.name, TAKEOVER_LOOP.name} if options.speed != 1 else set()

    def counts(finding: Finding) -> bool:
        """False for what the replay itself has caused, and for a token that the target took."""
        item = transcript.item(finding.event)
        if not finding.at_least("warning") or _is_setup(item):
            return False
        accepted = item and item.role == "handshake" and item.connection.welcome
        return finding.rule in in_recording or not (accepted or finding.rule in artefacts)

    live = Run(transcript, list(filter(counts, played.findings)))
    comparison = compare_runs(recorded, live, criteria, by_number=True)
    comparison.notes[:0] = analysis.notes + shared + played.notes
    return comparison
