"""One replay that is out to bring faults back."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from vance_inspect.inspection.filter import Filter
from vance_inspect.inspection.findings import Finding
from vance_inspect.inspection.review import review
from vance_inspect.recording.events import Event
from vance_inspect.replay.client.options import Options, Progress
from vance_inspect.replay.client.player import Player
from vance_inspect.replay.client.run import SignedIn
from vance_inspect.replay.client.script import Script
from vance_inspect.replay.client.spool import Spool
from vance_inspect.replay.client.survey import MAX_SYMPTOMS, symptom_at
from vance_inspect.replay.reproduce.evidence import asked, held_back, open_requests
from vance_inspect.replay.reproduce.judge import Judge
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
    events: Spool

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
    on_event: Callable[[Event], None] = lambda event: None,
    on_progress: Callable[[Progress], None] = lambda progress: None,
) -> Attempt:
    """A `thorough` one does what it takes to tell `gone` from `undecided`."""
    spool = Spool(options.keep_bodies)

    def keep(event: Event) -> None:
        spool.write(event)
        on_event(event)

    player = brain.player(script, options, keep, on_progress)
    if thorough:
        held = filter(None, (held_back(script, fault) for fault in script.faults))
        # Any other request is itself due an answer at once, and so is its own probe.
        probed = {step.number for step in held if "blocks-reading" in step.traits}
        await player.play(probed, _await_outcomes)
    else:
        await player.play()
    return await asyncio.to_thread(_judge, player, spool, expect)


def _judge(player: Player, spool: Spool, expect: Filter | None) -> Attempt:
    findings = player.live.observer.outcome.findings()
    symptoms: list[Finding] = []
    for entry in review(spool) if expect else ():
        if expect and entry.number and expect(entry) and len(symptoms) < 10 * MAX_SYMPTOMS:
            symptoms.append(symptom_at(entry))
    judge = Judge(player, [*findings, *symptoms])
    problems = [finding for finding in findings if finding.at_least("warning")]
    new = [finding for finding in problems if judge.is_new(finding)]
    return Attempt(
        [judge.verdict(fault) for fault in asked(player.script.faults)], problems, new, spool
    )


async def _await_outcomes(player: Player) -> None:
    """This run may be slower than the recorded one, with the fault still to come."""
    for fault in player.script.faults:
        if fault.finding.blame != "client":
            for request in open_requests(player.script, fault):
                await player.wait_for(
                    request, partial(_is_settled, player, request), _OUTCOME_SECONDS
                )


def _is_settled(player: Player, request: Transmission) -> bool:
    live = player.live
    twin = live.twin(request)
    if twin is None or not player.sockets.get(request.connection_number):
        return True
    if twin.role != "request" or (player.probe_behind(request) or twin).answer:
        return True
    found = live.observer.outcome.of(twin.number)
    return any(finding.blame != "client" and finding.level != "drift" for finding in found)
