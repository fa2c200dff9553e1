"""Giving a recording its verdict: the entry point."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from vance_inspect.client.login import Logins
from vance_inspect.errors import InspectError
from vance_inspect.inspection.pipeline import Pipeline, Sink
from vance_inspect.protocol.text import visible
from vance_inspect.recording.events import Event
from vance_inspect.replay.options import Options, Progress
from vance_inspect.replay.planning.analysis import RecordingAnalysis
from vance_inspect.replay.planning.bugs import Bug
from vance_inspect.replay.planning.planner import PlannedReplay, plan_replay
from vance_inspect.replay.reproduce.attempt import Attempt, attempt
from vance_inspect.replay.reproduce.evidence import Evidence, causes_of
from vance_inspect.replay.reproduce.replayed import InspectedRun
from vance_inspect.replay.reproduce.selector import BugSelector, NoBugError
from vance_inspect.replay.reproduce.verdict import VERDICTS, Reproduction, summarise

RACE_TRIES = 50
"""One run proves nothing of a deliberate race, so it gets up to so many unasked."""


async def reproduce(
    file: str,
    events: Iterable[Event],
    logins: Logins,
    options: Options,
    selector: BugSelector,
    *,
    jobs: int = 1,
    on_entry: Sink = lambda entry: None,
    on_progress: Callable[[Progress], None] = lambda progress: None,
) -> Reproduction:
    """Play `events` up to their bugs, and say whether those came back. `file` only names them.

    `on_entry` gets the new run; of several tries, the one that decided. Raises InspectError only
    if `events` cannot be read: whatever else is in the way makes the verdict `undecided`.
    """
    analysis = await asyncio.to_thread(RecordingAnalysis, events, options, selector.expect)
    try:
        bugs = bugs_to_play(analysis, selector)
        planned = await asyncio.to_thread(plan_replay, analysis, bugs)
        is_race = options.tries == 1 and _has_race(planned)
        if options.tries == 1 and not is_race:
            only = await attempt(planned, logins, on_entry=on_entry, on_progress=on_progress)
            return conclude(file, [only])
        if is_race:
            analysis.options = replace(options, tries=RACE_TRIES, delete_sessions=True)
        attempts = await _try_often(planned, logins, jobs, on_progress, until_seen=is_race)
    except (InspectError, NoBugError) as error:
        return undecided(file, error)
    pipeline = Pipeline(on_entry)
    for event in _deciding(attempts).events:
        pipeline.feed(event)
    return conclude(file, attempts)


def bugs_to_play(analysis: RecordingAnalysis, selector: BugSelector) -> list[Bug]:
    """Those that the user asks about, and their causes. Raises NoBugError or InspectError."""
    bugs = selector.select(analysis)
    analysis.keep_playable()
    picked = {id(bug.finding) for bug in bugs}
    others = [bug for bug in analysis.bugs(analysis.problems) if id(bug.finding) not in picked]
    causes = dict.fromkeys(cause for bug in bugs for cause in causes_of(bug, others))
    return [*bugs, *(replace(cause, asked=False) for cause in causes)]


def _has_race(planned: PlannedReplay) -> bool:
    analysis = planned.analysis
    recorded = InspectedRun(analysis.transcript, analysis.findings, analysis.activities)
    return any(Evidence(recorded, bug).rivals for bug in planned.bugs)


async def _try_often(
    planned: PlannedReplay,
    logins: Logins,
    jobs: int,
    on_progress: Callable[[Progress], None],
    *,
    until_seen: bool,
) -> list[Attempt]:
    numbers = iter(range(1, planned.analysis.options.tries + 1))
    attempts: list[Attempt] = []

    async def work() -> None:
        for number in numbers:

            def show(progress: Progress, number: int = number) -> None:
                on_progress(replace(progress, text=f"try {number}: {progress.text}"))

            try:
                done = await attempt(planned, logins, on_progress=show)
            except InspectError:
                if any(each.verdict == "reproduced" for each in attempts):
                    return  # The bug may have taken the Brain down.
                raise
            attempts.append(done)
            deciding = _deciding(attempts)
            attempts[:] = [a if a is deciding else replace(a, events=()) for a in attempts]
            if until_seen and deciding.verdict != "gone":
                return

    jobs = 1 if planned.uses_an_existing_session else jobs
    workers = [asyncio.create_task(work()) for _ in range(jobs)]
    try:
        await asyncio.gather(*workers)
    finally:
        for worker in workers:
            worker.cancel()
        await asyncio.wait(workers)
    return attempts


def _deciding(attempts: Sequence[Attempt]) -> Attempt:
    return min(attempts, key=lambda each: VERDICTS.index(each.verdict))


def conclude(file: str, attempts: Sequence[Attempt]) -> Reproduction:
    """It is gone only if every try says so."""
    deciding, tries = _deciding(attempts), len(attempts)
    reason = summarise(deciding.bugs)
    hits = sum(each.verdict == "reproduced" for each in attempts)
    if tries > 1:
        unsure = sum(each.verdict == "undecided" for each in attempts)
        rest = f", and {unsure} could not tell" if unsure else ""
        reason = f"It came in {hits} of {tries} tries{rest}. {reason}"
    return Reproduction(
        file, deciding.verdict, visible(reason), deciding.findings, deciding.bugs, tries, hits
    )


def undecided(file: str, error: Exception) -> Reproduction:
    reason = (
        str(error) if isinstance(error, NoBugError) else f"The replay could not be made: {error}."
    )
    return Reproduction(file, "undecided", visible(reason))
