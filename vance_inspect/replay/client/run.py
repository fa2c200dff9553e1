"""Replaying the client's side of a recording against a Brain: the entry point."""

import asyncio
import gc
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from itertools import chain

import httpx

from vance_inspect.client.login import Credentials, Identity, check_users, sign_in
from vance_inspect.client.target import Target
from vance_inspect.inspection.findings import Finding
from vance_inspect.inspection.rules.loops import RETRY_LOOP, TAKEOVER_LOOP
from vance_inspect.inspection.rules.sessions import BOUND_TWICE
from vance_inspect.protocol.text import clip
from vance_inspect.recording.events import Event, Http
from vance_inspect.replay.client.matching import LiveRun
from vance_inspect.replay.client.options import Options, Progress
from vance_inspect.replay.client.player import Player
from vance_inspect.replay.client.rest import RestCaller, user_of
from vance_inspect.replay.client.script import Script
from vance_inspect.replay.client.spool import Spool
from vance_inspect.replay.client.survey import Survey
from vance_inspect.replay.compare.comparer import Criteria, Run, compare_runs
from vance_inspect.replay.compare.comparison import Comparison, Difference
from vance_inspect.replay.ids import IdMap
from vance_inspect.replay.transcript import Transcript

Identities = dict[str | None, Identity]


async def replay(
    events: Iterable[Event],
    target: Target,
    credentials: Credentials,
    options: Options | None = None,
    *,
    on_event: Callable[[Event], None] = lambda event: None,
    on_progress: Callable[[Progress], None] = lambda progress: None,
) -> Comparison:
    """Play `events`, and compare the new run (B) with them (A).

    `on_event` gets each event of the new run, redacted; connections keep their recorded numbers.
    `events` is read in a thread. Cancelling cuts the connections. Raises InspectError if there is
    nothing to play, or the target cannot be reached or refuses the credentials.
    """
    options = options or Options()
    script, spool = await asyncio.to_thread(_script_of, events, options), Spool(options.keep_bodies)

    def keep(event: Event) -> None:
        spool.write(event)
        on_event(event)

    async with signed_in(script, target, credentials, options) as brain:
        player = brain.player(script, options, keep, on_progress)
        await player.play()
    notes = player.notes
    # What it took to follow the live run would stay in memory beside the comparison.
    del player
    gc.collect()
    return await asyncio.to_thread(_compare, script, spool, options, brain.identities, notes)


def _script_of(events: Iterable[Event], options: Options) -> Script:
    survey = Survey(events, options.only)
    return Script(survey, survey.faults(survey.problems), options)


@dataclass(frozen=True)
class SignedIn:
    """A Brain, with a token for each recorded user."""

    target: Target
    http: httpx.AsyncClient
    identities: Identities

    def player(
        self,
        script: Script,
        options: Options,
        on_event: Callable[[Event], None],
        on_progress: Callable[[Progress], None],
    ) -> Player:
        ids = IdMap(options.names, _renamed(script.transcript, self.identities))
        live = LiveRun(script, ids, on_event)
        rest = RestCaller(self.target, self.http, self.identities, live)
        return Player(script, self.target, self.identities, rest, live, options, on_progress)


@asynccontextmanager
async def signed_in(
    script: Script, target: Target, credentials: Credentials, options: Options
) -> AsyncIterator[SignedIn]:
    """Whoever has a connection needs credentials. One who only made REST calls may have them."""
    logs = script.transcript.connections.values()
    tenants = {log.user: log.hello.tenant for log in logs if log.status != 401}
    check_users(credentials, tenants)
    anywhere = next(filter(None, tenants.values()), None)
    writes = (write.event for write in script.transcript.writes.traffic)
    for call in chain(writes, (read.event for read in script.reads)):
        if isinstance(call, Http) and (user_of(call) in credentials or None in credentials):
            tenants.setdefault(user_of(call), anywhere)
    known: dict[object, Identity] = {}
    identities: Identities = {}
    async with target.http_client(options.timeout) as http:
        for user, tenant in tenants.items():
            key = (credentials.get(user) or credentials[None], tenant or anywhere)
            if key not in known:
                known[key] = await sign_in(target, http, *key)
            identities[user] = known[key]
        yield SignedIn(target, http, identities)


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


def _compare(
    script: Script,
    events: Iterable[Event],
    options: Options,
    identities: Identities,
    notes: list[Difference],
) -> Comparison:
    recorded = Run(script.transcript, script.survey.problems)
    people = _renamed(script.transcript, identities)
    shared = _shared_logins(recorded.transcript, identities)
    criteria = Criteria(options.exact, options.ignore_paths, options.names, people)
    # What the replay brings on itself says nothing of the Brain.
    own_doing = [BOUND_TWICE] if shared else []
    own_doing += [RETRY_LOOP, TAKEOVER_LOOP] if options.speed != 1 else []
    live = Run.of(events)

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
