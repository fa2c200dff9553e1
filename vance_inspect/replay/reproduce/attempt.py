"""One replay that tries to bring bugs back, and collects what the judge needs."""

import asyncio
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from itertools import chain, islice

from vance_inspect.inspection.entry import LinkedEntry
from vance_inspect.inspection.filter import Filter
from vance_inspect.inspection.findings import Finding
from vance_inspect.inspection.limits import chosen_deadlines, using_deadlines
from vance_inspect.inspection.pipeline import Sink
from vance_inspect.inspection.review import review
from vance_inspect.recording.events import Event
from vance_inspect.recording.spool import Spool
from vance_inspect.replay.client.player import Player
from vance_inspect.replay.client.run import SignedIn
from vance_inspect.replay.client.script import Script
from vance_inspect.replay.client.survey import MAX_SYMPTOMS, SYMPTOM, symptom_at
from vance_inspect.replay.options import Options, Progress
from vance_inspect.replay.reproduce.evidence import Evidence, causes_of, has_logout
from vance_inspect.replay.reproduce.judge import Judge
from vance_inspect.replay.reproduce.recurrence import Recurrences
from vance_inspect.replay.reproduce.replayed import InspectedRun, Replayed
from vance_inspect.replay.reproduce.verdict import FaultVerdict
from vance_inspect.replay.traffic import Transmission

_OUTCOME_SECONDS = 90
"""With half as much again, long enough for any rule about a missing answer to fire."""


@dataclass(frozen=True)
class Attempt:
    faults: list[FaultVerdict]
    findings: list[Finding]
    """The errors and warnings of the new run."""
    new: list[Finding]
    """Those of them that the recording does not have."""
    events: Iterable[Event]

    @property
    def reproduced(self) -> bool:
        return any(fault.verdict == "reproduced" for fault in self.faults)


async def attempt(
    brain: SignedIn,
    script: Script,
    options: Options,
    expect: Filter | None,
    *,
    thorough: bool = True,
    on_entry: Sink = lambda entry: None,
    on_progress: Callable[[Progress], None] = lambda progress: None,
) -> Attempt:
    """A `thorough` one does what it takes to tell `gone` from `undecided`."""
    spool = Spool()

    def keep(entry: LinkedEntry) -> None:
        spool.append(entry.event)
        on_entry(entry)

    upgrades = filter(None, (log.handshake for log in script.transcript.connections.values()))
    kept = {name: seconds for each in upgrades for name, seconds in (each.deadlines or {}).items()}
    with using_deadlines({**kept, **chosen_deadlines()}):
        player = brain.player(script, options, keep, on_progress)
    survey = script.survey
    findings = [*survey.findings, *(each.finding for each in survey.symptoms)]
    recorded = InspectedRun(script.transcript, findings, survey.activities)
    bugs = {bug: Evidence(recorded, bug, causes_of(bug, script.faults)) for bug in script.faults}
    held_back = {step for evidence in bugs.values() for step in evidence.held_back}
    final_pings: dict[int, int] = {}

    def replayed(symptoms: Iterable[Finding] = ()) -> Replayed:
        return _replayed(player, recorded, symptoms, held_back, final_pings)

    async def linger(_: Player) -> None:
        recurrences = Recurrences(replayed())
        absent = [evidence for bug, evidence in bugs.items() if not recurrences.of(bug)]
        await _await_outcomes(player, absent)
        final_pings.update(await _ping_at_the_end(player, absent))

    def conclude() -> Attempt:
        run = replayed(_symptoms(spool, expect) if expect else ())
        judge = Judge(run)
        verdicts = [judge.verdict(evidence) for bug, evidence in bugs.items() if bug.asked]
        problems = [f for f in run.live.findings if f.at_least("warning") and f.rule != SYMPTOM]
        return Attempt(verdicts, problems, list(filter(judge.recurrences.is_new, problems)), spool)

    if thorough:
        # Any other request is due an answer at once, so it needs no ping behind it.
        await player.play({s.number for s in held_back if "blocks-reading" in s.traits}, linger)
    else:
        await player.play()
    return await asyncio.to_thread(conclude)


def _symptoms(events: Iterable[Event], expect: Filter) -> list[Finding]:
    matching = (entry for entry in review(events) if entry.number and expect(entry))
    return [symptom_at(entry) for entry in islice(matching, 10 * MAX_SYMPTOMS)]


def _replayed(
    player: Player,
    recorded: InspectedRun,
    symptoms: Iterable[Finding],
    held_back: Collection[Transmission],
    final_pings: dict[int, int],
) -> Replayed:
    script, live, observer = player.script, player.live, player.live.observer
    last = max(script.transcript.last_number, *(bug.number for bug in script.faults))
    twins = {}
    for number in range(1, last + 1):
        twin = live.twin(recorded.item(number))
        if other := twin.number if twin else live.numbers[number]:
            twins[number] = other
    steps = (step for step in chain(script.traffic(), script.pings()) if step.by_client)
    mistimed = {s.number: live.missed_place(s, exactly=s in held_back) for s in steps}
    pings = {step.number: player.probe_behind(step) for step in held_back}
    notes = (*script.notes, *player.notes)
    return Replayed(
        recorded,
        InspectedRun(
            live.transcript, [*observer.outcome.findings(), *symptoms], observer.activities
        ),
        twins,
        played_until=script.end,
        speed=player.options.speed,
        sends_rest_writes=player.options.rest,
        skipped={note.a: note.message for note in notes if note.kind == "skipped" and note.a},
        altered=player.altered,
        mistimed={number: why for number, why in mistimed.items() if why},
        failed_calls=player.rest.failures,
        without_history=player.sessions.replaced,
        with_control_frames={n for n, pings in script.survey.evictions.items() if any(pings)},
        waits=script.waits,
        completed_waits=player.pacer.waited,
        pings_behind={number: ping.number for number, ping in pings.items() if ping},
        final_pings=final_pings,
    )


async def _await_outcomes(player: Player, absent: list[Evidence]) -> None:
    """This run may be slower than the recorded one, so the bug or its answer may still come."""
    for evidence in absent:
        owed = [twin for step in evidence.owed if (twin := player.live.twin(step))]
        pings = filter(None, map(player.probe_behind, evidence.held_back))
        for sent in (*owed, *pings):
            await _await_outcome(player, sent)


async def _ping_at_the_end(player: Player, absent: list[Evidence]) -> dict[int, int]:
    """Shows that the Brain still reads and answers. Returns the live ping of each connection."""
    live, pings = player.live, {}
    for number in {each.bug.event.connection or 0 for each in absent if each.needs_final_ping}:
        connection = player.sockets.get(number)
        if connection and not has_logout(live.transcript.connections[number]):
            pings[number] = live.count + 1
            await connection.ping()
    for ping in filter(None, map(live.transcript.item, pings.values())):
        await _await_outcome(player, ping)
    return pings


async def _await_outcome(player: Player, sent: Transmission) -> None:
    """Wait until a live request is answered or flagged, or its connection ends."""

    def is_settled() -> bool:
        flagged = any(
            each.blame != "client" and each.at_least("warning")
            for each in player.live.observer.outcome.findings()
            if sent.number in (each.event, *each.related)
        )
        return bool(sent.answer or flagged or not player.sockets.get(sent.connection.number))

    await player.wait_for(sent, is_settled, _OUTCOME_SECONDS)
