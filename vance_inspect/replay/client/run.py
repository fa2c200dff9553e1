"""Replaying the client's side of a recording against a Brain: the entry point."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from itertools import chain

import httpx

from vance_inspect.client.login import Identity, Logins, check_users
from vance_inspect.inspection.findings import Finding
from vance_inspect.inspection.pipeline import Sink
from vance_inspect.inspection.rules.loops import RETRY_LOOP, TAKEOVER_LOOP
from vance_inspect.inspection.rules.sessions import BOUND_TWICE
from vance_inspect.protocol.text import clip
from vance_inspect.recording.events import Event, Http
from vance_inspect.replay.client.player import Player
from vance_inspect.replay.client.rest import user_of
from vance_inspect.replay.client.script import Script
from vance_inspect.replay.client.survey import Survey
from vance_inspect.replay.compare.comparer import Criteria, Run, compare_runs
from vance_inspect.replay.compare.comparison import Comparison, Difference
from vance_inspect.replay.ids import IdMap
from vance_inspect.replay.options import Options, Progress
from vance_inspect.replay.traffic import Transmission
from vance_inspect.replay.transcript import SETUP_ID, Transcript

Identities = dict[str | None, Identity]


async def replay(
    events: Iterable[Event],
    logins: Logins,
    options: Options | None = None,
    *,
    on_entry: Sink = lambda entry: None,
    on_progress: Callable[[Progress], None] = lambda progress: None,
) -> Comparison:
    """Play `events`, and compare the new run (B) with them (A).

    `on_entry` gets each entry of the new run, redacted; connections keep their recorded numbers.
    `events` is read in a thread. Cancelling cuts the connections. Raises InspectError if there is
    nothing to play, or the target cannot be reached or refuses the credentials.
    """
    options = options or Options()
    script = await asyncio.to_thread(_script_of, events, options)
    async with signed_in(script, logins, options) as brain:
        player = brain.player(script, options, on_entry, on_progress)
        await player.play()
    return await asyncio.to_thread(_compare, player, brain.identities)


def _script_of(events: Iterable[Event], options: Options) -> Script:
    survey = Survey(events, options.only)
    return Script(survey, survey.faults(survey.problems), options)


@dataclass(frozen=True)
class SignedIn:
    """A Brain, with a token for each recorded user."""

    logins: Logins
    http: httpx.AsyncClient
    identities: Identities

    def player(
        self,
        script: Script,
        options: Options,
        on_entry: Sink,
        on_progress: Callable[[Progress], None],
    ) -> Player:
        ids = IdMap(options.names, _renamed(script.transcript, self.identities))
        given = self.logins, self.identities, self.http, ids, options, on_entry, on_progress
        return Player(script, *given)


@asynccontextmanager
async def signed_in(script: Script, logins: Logins, options: Options) -> AsyncIterator[SignedIn]:
    """Whoever has a connection needs credentials. One who only made REST calls may have them."""
    credentials = logins.credentials
    logs = script.transcript.connections.values()
    tenants = {log.user: log.hello.tenant for log in logs if log.status != 401}
    check_users(credentials, tenants)
    anywhere = next(filter(None, tenants.values()), None)
    writes = (write.event for write in script.transcript.writes.traffic)
    for call in chain(writes, (read.event for read in script.reads)):
        if isinstance(call, Http) and (user_of(call) in credentials or None in credentials):
            tenants.setdefault(user_of(call), anywhere)
    identities = {
        user: await logins.identity(user, tenant or anywhere, options.timeout)
        for user, tenant in tenants.items()
    }
    async with logins.target.http_client(options.timeout) as http:
        yield SignedIn(logins, http, identities)


def _shared_logins(recorded: Transcript, identities: Identities) -> list[Difference]:
    if len({identity.token for identity in identities.values()}) == len(identities):
        return []
    players: dict[tuple[str, str], set[str]] = defaultdict(set)
    for connection in recorded.connections.values():
        if (user := connection.user) and user in identities:
            for session in connection.sessions():
                players[session, identities[user].token].add(clip(user))
    groups = {" and ".join(sorted(users)) for users in players.values() if len(users) > 1}
    advice = "--token USER=TOKEN and --user USER=NAME give each their own"
    return [
        Difference("credentials", f"one login plays {users}, who shared a session; {advice}")
        for users in sorted(groups)
    ]


def _renamed(recorded: Transcript, identities: Identities) -> dict[str, str]:
    pairs = {user: identity.user for user, identity in identities.items()}
    for connection in recorded.connections.values():
        if identity := identities.get(connection.user):
            pairs[connection.hello.tenant] = identity.tenant
    return {old: new for old, new in pairs.items() if old and new and old != new}


def _is_setup(item: Transmission | None) -> bool:
    """Whether it is a request that the replay has added, or the answer to one."""
    return item is not None and ((item.cause or item).message.id or "").startswith(SETUP_ID)


def _compare(player: Player, identities: Identities) -> Comparison:
    script, options, notes = player.script, player.options, player.notes
    skipped = {note.a for note in notes if note.kind == "skipped"}
    script.transcript.leave_out(
        lambda item: (item.cause or item).number in skipped and (item.cause or item).role != "write"
    )
    recorded = Run(script.transcript, script.survey.problems)
    people = _renamed(script.transcript, identities)
    shared = _shared_logins(recorded.transcript, identities)
    criteria = Criteria(options.exact, options.ignore_paths, options.names, people)
    # What the replay brings on itself says nothing of the Brain.
    own_doing = [BOUND_TWICE] if shared else []
    own_doing += [RETRY_LOOP, TAKEOVER_LOOP] if options.speed != 1 else []
    player.live.transcript.finish()
    found = player.live.observer.outcome.findings()
    grave = (each for each in found if each.at_least("warning"))
    transcript = player.live.transcript
    live = Run(transcript, [each for each in grave if not _is_setup(transcript.item(each.event))])

    def was_accepted(finding: Finding) -> bool:
        """A token that the target took is good enough, whatever the rules make of it."""
        log = live.transcript.connections.get(finding.connection or 0)
        return bool(log and log.welcome and log.opening and log.opening.number == finding.event)

    excused = {rule.name for rule in own_doing}
    in_recording = {finding.rule for finding in recorded.findings}
    live.findings = [
        finding
        for finding in live.findings
        if finding.rule in in_recording or not (was_accepted(finding) or finding.rule in excused)
    ]
    comparison = compare_runs(recorded, live, criteria, by_number=True)
    comparison.notes[:0] = script.notes + shared + notes
    return comparison
