"""One replay that tries to bring bugs back, and collects what the judge needs."""

import asyncio
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from itertools import islice

from vance_inspect.client.login import Logins
from vance_inspect.inspection.entry import LinkedEntry
from vance_inspect.inspection.filter import Filter
from vance_inspect.inspection.findings import Finding
from vance_inspect.inspection.pipeline import Sink
from vance_inspect.inspection.review import review
from vance_inspect.recording.events import Event
from vance_inspect.recording.spool import Spool
from vance_inspect.replay.options import Progress
from vance_inspect.replay.planning.analysis import MAX_SYMPTOMS, SYMPTOM, symptom_at
from vance_inspect.replay.planning.planner import PlannedReplay
from vance_inspect.replay.player.live import LiveRun
from vance_inspect.replay.player.player import Player
from vance_inspect.replay.reproduce.evidence import Evidence, causes_of, has_logout
from vance_inspect.replay.reproduce.judge import Judge
from vance_inspect.replay.reproduce.recurrence import Recurrences
from vance_inspect.replay.reproduce.replayed import InspectedRun, Replayed
from vance_inspect.replay.reproduce.verdict import BugVerdict, Verdict, worst
from vance_inspect.replay.traffic import Transmission

_OUTCOME_SECONDS = 90
"""With half as much again, long enough for any rule about a missing answer to fire."""


@dataclass(frozen=True)
class Attempt:
    bugs: list[BugVerdict]
    findings: list[Finding]
    """The errors and warnings of the new run."""
    new: list[Finding]
    """Those of them that the recording does not have."""
    events: Iterable[Event]

    @property
    def verdict(self) -> Verdict:
        return worst(bug.verdict for bug in self.bugs)


async def attempt(
    planned: PlannedReplay,
    logins: Logins,
    *,
    thorough: bool = True,
    on_entry: Sink = lambda entry: None,
    on_progress: Callable[[Progress], None] = lambda progress: None,
) -> Attempt:
    """Play the plan and judge the run. Only a `thorough` one collects what `gone` needs."""
    analysis, spool = planned.analysis, Spool()

    def keep(entry: LinkedEntry) -> None:
        spool.append(entry.event)
        on_entry(entry)

    player = Player(planned.plan, logins, analysis.options, keep, on_progress)
    findings = [*analysis.findings, *(each.finding for each in analysis.symptoms)]
    recorded = InspectedRun(analysis.transcript, findings, analysis.activities)
    evidence = [Evidence(recorded, bug, causes_of(bug, planned.bugs)) for bug in planned.bugs]
    held_back = {step for each in evidence for step in each.held_back}
    final_pings: dict[int, int] = {}

    def replayed(symptoms: Iterable[Finding] = ()) -> Replayed:
        return _replayed(planned, player, recorded, symptoms, held_back, final_pings)

    async def await_proof_of_work() -> None:
        recurrences = Recurrences(replayed())
        absent = [each for each in evidence if not recurrences.of(each.bug)]
        await _await_outcomes(player, absent)
        final_pings.update(await _ping_at_the_end(player, absent))

    def judge_the_run() -> Attempt:
        run = replayed(_symptoms(spool, analysis.symptom) if analysis.symptom else ())
        judge = Judge(run)
        verdicts = [judge.verdict(each) for each in evidence if each.bug.asked]
        problems = [f for f in run.live.findings if f.at_least("warning") and f.rule != SYMPTOM]
        return Attempt(verdicts, problems, list(filter(judge.recurrences.is_new, problems)), spool)

    if thorough:
        # Any other request is due an answer at once, so it needs no ping behind it.
        probed = {step.number for step in held_back if "blocks-reading" in step.traits}
        await player.play(probed, await_proof_of_work)
    else:
        await player.play()
    return await asyncio.to_thread(judge_the_run)


def _symptoms(events: Iterable[Event], expect: Filter) -> list[Finding]:
    matching = (entry for entry in review(events) if entry.number and expect(entry))
    return [symptom_at(entry) for entry in islice(matching, 10 * MAX_SYMPTOMS)]


def _replayed(
    planned: PlannedReplay,
    player: Player,
    recorded: InspectedRun,
    symptoms: Iterable[Finding],
    held_back: Collection[Transmission],
    final_pings: dict[int, int],
) -> Replayed:
    live, analysis, exact = player.live, planned.analysis, {step.number for step in held_back}
    steps = planned.plan.steps
    mistimed = {s.number: live.missed_place(s, exactly=s.number in exact) for s in steps}
    notes = (*analysis.notes, *player.notes)
    return Replayed(
        recorded,
        InspectedRun(live.transcript, [*live.outcome.findings(), *symptoms], live.activities),
        _twins(recorded, live),
        played_until=planned.end,
        options=analysis.options,
        skipped={note.a: note.message for note in notes if note.kind == "skipped" and note.a},
        altered=player.altered,
        mistimed={number: why for number, why in mistimed.items() if why},
        failed_calls=player.rest.failures,
        without_history=player.sessions.replaced,
        with_control_frames={n for n, pings in analysis.evictions.items() if any(pings)},
        waits=planned.waits,
        completed_waits=player.pacer.waited,
        pings_behind=player.probes,
        final_pings=final_pings,
    )


def _twins(recorded: InspectedRun, live: LiveRun) -> dict[int, int]:
    """Those of the steps, of the replies to them, and of closes that came from the same side."""
    twins = dict(live.numbers)
    for number in live.numbers:
        step, twin = recorded.item(number), live.twin(number)
        if step and step.by_client and step.answer and twin and twin.answer:
            twins[step.answer.number] = twin.answer.number
    for number, log in live.transcript.connections.items():
        close = recorded.transcript.connections[number].close
        if close and log.close and close.by_client == log.close.by_client:
            twins[close.number] = log.close.number
    return twins


async def _await_outcomes(player: Player, absent: list[Evidence]) -> None:
    """This run may be slower than the recorded one, so the bug or its answer may still come."""
    live = player.live
    for evidence in absent:
        owed = [live.twin(step.number) for step in evidence.owed]
        pings = [live.transcript.item(player.probes.get(s.number)) for s in evidence.held_back]
        await player.await_outcomes(list(filter(None, (*owed, *pings))), _OUTCOME_SECONDS)


async def _ping_at_the_end(player: Player, absent: list[Evidence]) -> dict[int, int]:
    """Shows that the Brain still reads and answers. Returns the live ping of each connection."""
    live, pings = player.live, {}
    for number in {each.bug.event.connection or 0 for each in absent if each.needs_final_ping}:
        connection = player.client.connection(number)
        if connection and not has_logout(live.transcript.connections[number]):
            pings[number] = live.next_number
            await connection.ping()
    sent = list(filter(None, map(live.transcript.item, pings.values())))
    await player.await_outcomes(sent, _OUTCOME_SECONDS)
    return pings
