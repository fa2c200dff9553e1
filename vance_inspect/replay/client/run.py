"""Replaying the client's side of a recording against a Brain: the entry point."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable

import httpx

from vance_inspect.client.login import Credentials, Identity, check_users, sign_in
from vance_inspect.client.target import Target
from vance_inspect.inspection.findings import Rule
from vance_inspect.inspection.rules.loops import RETRY_LOOP, TAKEOVER_LOOP
from vance_inspect.inspection.rules.sessions import BOUND_TWICE
from vance_inspect.protocol.text import clip
from vance_inspect.recording.events import Event
from vance_inspect.replay.client.matching import LiveRun
from vance_inspect.replay.client.options import Options, Progress
from vance_inspect.replay.client.player import Player
from vance_inspect.replay.client.rest import RestWriter, user_of
from vance_inspect.replay.compare.alignment import align
from vance_inspect.replay.compare.comparer import Criteria, compare_runs
from vance_inspect.replay.compare.comparison import Comparison, Difference
from vance_inspect.replay.compare.runs import Run
from vance_inspect.replay.ids import IdMap
from vance_inspect.replay.part import drop_unplayable, keep_chosen, keep_connections
from vance_inspect.replay.transcript import Transcript

_Identities = dict[str | None, Identity]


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
    recorded, notes = await asyncio.to_thread(_prepare, events, options)
    script = recorded.transcript
    async with target.http_client(options.timeout) as http:
        identities = await _sign_in_all(script, target, credentials, http)
        shared = _shared_logins(script, identities)
        people = _renamed(script, identities)
        live = LiveRun(IdMap(options.names, people), on_event)
        rest = RestWriter(target, http, identities, live)
        player = Player(script, target, identities, rest, live, options, on_progress)
        await player.play()
    criteria = Criteria(options.exact, options.ignore_paths, options.names, people)
    # What the replay brings on itself says nothing of the Brain.
    own_doing = [BOUND_TWICE] if shared else []
    own_doing += [RETRY_LOOP, TAKEOVER_LOOP] if options.speed != 1 else []
    comparison = await asyncio.to_thread(_compare, recorded, live.events, criteria, own_doing)
    comparison.notes[:0] = notes + shared + player.notes
    return comparison


def _prepare(events: Iterable[Event], options: Options) -> tuple[Run, list[Difference]]:
    run = Run.of(events)
    keep_connections(run.transcript, options.connections)
    if options.chosen is not None:
        keep_chosen(run.transcript, set(options.chosen))
    return run, drop_unplayable(run.transcript)


async def _sign_in_all(
    script: Transcript, target: Target, credentials: Credentials, http: httpx.AsyncClient
) -> _Identities:
    """Whoever has a connection needs credentials. One who only wrote over REST may have them."""
    tenants = {
        connection.user: connection.hello.tenant
        for connection in script.connections.values()
        if connection.status != 401
    }
    check_users(credentials, tenants)
    anywhere = next(filter(None, tenants.values()), None)
    for user in map(user_of, script.writes.traffic):
        if user in credentials or None in credentials:
            tenants.setdefault(user, anywhere)
    signed_in: dict[object, Identity] = {}
    identities: _Identities = {}
    for user, tenant in tenants.items():
        key = (credentials.get(user) or credentials[None], tenant or anywhere)
        if key not in signed_in:
            signed_in[key] = await sign_in(target, http, *key)
        identities[user] = signed_in[key]
    return identities


def _shared_logins(script: Transcript, identities: _Identities) -> list[Difference]:
    players: dict[tuple[str, str], set[str]] = defaultdict(set)
    for connection in script.connections.values():
        if (user := connection.user) and user in identities:
            for session in {
                step.message.session_id for step in connection.traffic if not step.by_client
            }:
                if session:
                    players[session, identities[user].token].add(clip(user))
    groups = {" and ".join(sorted(users)) for users in players.values() if len(users) > 1}
    advice = "--token USER=TOKEN and --user USER=NAME give each their own"
    return [
        Difference("credentials", f"one login plays {users}, who shared a session; {advice}")
        for users in sorted(groups)
    ]


def _renamed(script: Transcript, identities: _Identities) -> dict[str, str]:
    pairs = [(user, identity.user) for user, identity in identities.items()]
    for connection in script.connections.values():
        if identity := identities.get(connection.user):
            pairs.append((connection.hello.tenant, identity.tenant))
    return {old: new for old, new in pairs if old and new and old != new}


def _compare(
    recorded: Run, events: list[Event], criteria: Criteria, own_doing: list[Rule]
) -> Comparison:
    live = Run.of(events)
    connections = live.transcript.connections
    # A token that the target took is good enough, whatever the rules make of it.
    accepted = {
        connection.opening.number
        for connection in connections.values()
        if connection.opening and connection.welcome
    }
    excused = {rule.name for rule in own_doing}
    in_recording = {finding.rule for finding in recorded.findings}
    live.findings = [
        finding
        for finding in live.findings
        if finding.rule in in_recording
        or not (finding.event in accepted or finding.rule in excused)
    ]
    played = [*recorded.transcript.connections.values()]
    pairs = align(played, [*connections.values()], lambda connection: connection.number)
    return compare_runs(recorded, live, pairs, criteria)
