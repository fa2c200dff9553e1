"""Giving a recording its verdict: the entry point."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from vance_inspect.client.login import Logins
from vance_inspect.errors import InspectError
from vance_inspect.inspection.pipeline import Pipeline, Sink
from vance_inspect.protocol.text import visible
from vance_inspect.recording.events import Event
from vance_inspect.replay.client.run import SignedIn, signed_in
from vance_inspect.replay.client.script import Script
from vance_inspect.replay.client.survey import Survey
from vance_inspect.replay.options import Options, Progress
from vance_inspect.replay.reproduce.attempt import Attempt, attempt
from vance_inspect.replay.reproduce.evidence import causes_of
from vance_inspect.replay.reproduce.question import NoFaultError, Question
from vance_inspect.replay.reproduce.verdict import VERDICTS, Reproduction, sum_up


async def reproduce(
    file: str,
    events: Iterable[Event],
    logins: Logins,
    options: Options,
    question: Question,
    *,
    jobs: int = 1,
    on_entry: Sink = lambda entry: None,
    on_progress: Callable[[Progress], None] = lambda progress: None,
) -> Reproduction:
    """Play `events` up to their faults, and say whether those came back. `file` only names them.

    `on_entry` gets the new run; of several tries, the one that decided. Raises InspectError only
    if `events` cannot be read: whatever else is in the way makes the verdict `undecided`.
    """
    survey = await asyncio.to_thread(Survey, events, options.only, question.expect)
    try:
        script = await asyncio.to_thread(script_of, survey, question, options)
        async with signed_in(script, logins, options) as brain:
            if question.tries == 1:
                expect = question.expect
                only = attempt(
                    brain, script, options, expect, on_entry=on_entry, on_progress=on_progress
                )
                return conclude(file, [await only])
            attempts = await _try_often(brain, script, options, question, jobs, on_progress)
    except (InspectError, NoFaultError) as error:
        return undecided(file, error)
    pipeline = Pipeline(on_entry)
    for event in _deciding(attempts).events:
        pipeline.feed(event)
    return conclude(file, attempts)


def script_of(survey: Survey, question: Question, options: Options) -> Script:
    faults = question.faults(survey)
    picked = {id(bug.finding) for bug in faults}
    others = [bug for bug in survey.faults(survey.problems) if id(bug.finding) not in picked]
    causes = dict.fromkeys(cause for bug in faults for cause in causes_of(bug, others))
    faults = [*faults, *(replace(cause, asked=False) for cause in causes)]
    return Script(survey, faults, options).up_to(faults)


async def _try_often(
    brain: SignedIn,
    script: Script,
    options: Options,
    question: Question,
    jobs: int,
    on_progress: Callable[[Progress], None],
) -> list[Attempt]:
    jobs = 1 if options.uses_existing(script.older_sessions) else jobs
    turns = iter(range(1, question.tries + 1))
    attempts: list[Attempt] = []

    async def work() -> None:
        for number in turns:

            def show(progress: Progress, number: int = number) -> None:
                on_progress(replace(progress, text=f"try {number}: {progress.text}"))

            try:
                done = await attempt(brain, script, options, question.expect, on_progress=show)
            except InspectError:
                if any(each.reproduced for each in attempts):
                    return  # The fault may have taken the Brain down.
                raise
            attempts.append(done)
            deciding = _deciding(attempts)
            attempts[:] = [a if a is deciding else replace(a, events=()) for a in attempts]

    workers = [asyncio.create_task(work()) for _ in range(min(jobs, question.tries))]
    try:
        await asyncio.gather(*workers)
    finally:
        for worker in workers:
            worker.cancel()
        await asyncio.wait(workers)
    return attempts


def _deciding(attempts: Sequence[Attempt]) -> Attempt:
    return min(attempts, key=lambda each: min(VERDICTS.index(f.verdict) for f in each.faults))


def conclude(file: str, attempts: Sequence[Attempt]) -> Reproduction:
    """It is gone only if every try says so."""
    deciding, tries = _deciding(attempts), len(attempts)
    verdict, reason = sum_up(deciding.faults)
    hits = sum(each.reproduced for each in attempts)
    if tries > 1:
        unsure = sum(sum_up(each.faults)[0] == "undecided" for each in attempts)
        rest = f", and {unsure} could not tell" if unsure else ""
        reason = f"It came in {hits} of {tries} tries{rest}. {reason}"
    return Reproduction(
        file, verdict, visible(reason), deciding.findings, deciding.faults, tries, hits
    )


def undecided(file: str, error: Exception) -> Reproduction:
    reason = (
        str(error) if isinstance(error, NoFaultError) else f"The replay could not be made: {error}."
    )
    return Reproduction(file, "undecided", visible(reason))
