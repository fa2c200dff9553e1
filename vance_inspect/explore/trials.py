"""Plays an experiment, and says what the Brain made of each probe."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import count

from vance_inspect.client.login import LoginRefusedError, Logins
from vance_inspect.errors import InspectError
from vance_inspect.explore.builder import SPARE_SECONDS, Experiment
from vance_inspect.inspection.entry import LinkedEntry
from vance_inspect.inspection.findings import Finding
from vance_inspect.inspection.limits import TimeLimits, chosen_deadlines, using_deadlines
from vance_inspect.protocol.text import clip, quote
from vance_inspect.recording.events import Close, Frame
from vance_inspect.replay.options import Options
from vance_inspect.replay.player.player import Played, play
from vance_inspect.replay.player.rate import RateLimit
from vance_inspect.replay.reproduce.duties import UNKNOWN_TYPE

STEPS_PER_SECOND = 200
QUICK_SECONDS = 5
"""The deadline for an answer while searching. A bug is confirmed with the real deadline."""
_LOST = 1006


@dataclass(frozen=True)
class Trial:
    experiment: Experiment
    played: Played
    entries: list[LinkedEntry]
    """With the ticks."""
    quick: bool
    """It ran with the short deadline."""

    @cached_property
    def _by_number(self) -> dict[int | None, LinkedEntry]:
        return {entry.number: entry for entry in self.entries if entry.number}

    @cached_property
    def _answers(self) -> dict[int | None, LinkedEntry]:
        return {entry.request: entry for entry in reversed(self.entries) if entry.request}

    @property
    def seconds(self) -> float:
        return (self.entries[-1].event.at - self.entries[0].event.at) / 1000

    @property
    def outlasted_its_deadline(self) -> bool:
        """Then what it shows may be due to the short deadline."""
        return self.quick and self.seconds >= QUICK_SECONDS

    @property
    def failed_setup(self) -> str | None:
        """Why the scene did not come about, if it did not."""
        for step in sorted(self.experiment.setup):
            if not self.succeeded(step):
                return f"{self.experiment.probes[step].type} got {self.outcome(step)}"
        return None

    @property
    def is_complete(self) -> bool:
        """The scene came about, and the Brain has answered all that it should."""
        probes = self.experiment.probes
        owed = (step for step, probe in probes.items() if probe.row.reply and probe.text is None)
        sent = all(map(self.sent, self.experiment.tested))
        return sent and not self.failed_setup and all(map(self.answer, filter(self.sent, owed)))

    def entry(self, number: int | None) -> LinkedEntry | None:
        return self._by_number.get(number)

    def sent(self, step: int) -> LinkedEntry | None:
        return self.entry(self.played.numbers.get(step))

    def answer(self, step: int) -> LinkedEntry | None:
        """Its reply or error, or else the close with which the Brain ended the connection."""
        if (sent := self.sent(step)) is None:
            return None
        later = self.entries[self.entries.index(sent) :]
        closes = (e for e in later if type(e.event) is Close and e.sender == "brain")
        own = (each for each in closes if each.event.connection == sent.event.connection)
        return self._answers.get(sent.number) or next(own, None)

    def succeeded(self, step: int) -> bool:
        answer, is_logout = self.answer(step), self.experiment.probes[step].has("ends-session")
        if answer and type(answer.event) is Close:
            return is_logout and answer.event.code == 1000
        return "error" not in answer.traits if answer else is_logout and bool(self.sent(step))

    def was_turned_away(self, step: int) -> bool:
        """Whether it was refused before its handler could have seen it."""
        answer = self.answer(step)
        if answer is None or self.experiment.probes[step].text is not None:
            return False
        code, text = answer.message.integer("errorCode"), answer.message.text("errorMessage")
        return code in (401, 403, 429, 501) or bool(UNKNOWN_TYPE.search(text or ""))

    def outcome(self, step: int) -> str:
        """In words that are safe to print."""
        if (answer := self.answer(step)) is None:
            return "no answer"
        if type(close := answer.event) is Close:
            return f"a close with {close.code}"
        code, text = answer.message.integer("errorCode"), answer.message.text("errorMessage")
        return f"error {code} {quote(text, 120)}" if "error" in answer.traits else "its reply"

    def breaches(self) -> Iterator[tuple[Finding, int]]:
        """Each error or warning against the Brain, with the step that brought it about."""
        probes = self.experiment.probes
        steps = {number: step for step, number in self.played.numbers.items() if step in probes}
        for finding in self.played.findings:
            if finding.blame == "brain" and finding.at_least("warning") and finding.event:
                events = [self.entry(number) for number in (finding.event, *finding.related)]
                named = [steps.get(each.request or each.number) for each in events if each]
                before = [step for number, step in steps.items() if number <= finding.event]
                before = before or list(steps.values())[:1]  # It is about the welcome.
                suspects = [*filter(None, named)] or sorted(
                    self.experiment.tested.intersection(before) or before
                )[-1:]
                if suspects:
                    yield finding, min(suspects, key=self._innocence)

    def _innocence(self, step: int) -> tuple[bool, bool]:
        """A read or a ping at most shows what a write has done."""
        only_shows = self.experiment.probes[step].has("reads-only", "keep-alive")
        return only_shows, step not in self.experiment.tested


class Prober:
    """All plays of one search share its limits on rate and concurrency."""

    def __init__(self, logins: Logins, jobs: int, *, allow_writes: bool) -> None:
        self.runs = self.frames = 0
        self._logins, self._jobs, self._allow_writes = logins, jobs, allow_writes
        self._free, self._rate = asyncio.Semaphore(jobs), RateLimit(STEPS_PER_SECOND)
        self._limits, self._numbers = TimeLimits.of(chosen_deadlines()), count()
        self._last_sent = ""
        self._unheard: dict[tuple[int, int], str] = {}
        """By run and connection: the first frame after which the Brain has sent nothing."""

    async def log_in(self) -> None:
        """Before the first run, whose deadline may be too short for it. Raises InspectError."""
        for user in self._logins.credentials:
            await self._logins.identity(user, None, Options().timeout)

    async def run(self, experiment: Experiment, *, quick: bool) -> Trial:
        """A turn always gets the real deadlines. Raises InspectError."""
        quick = quick and not experiment.has_turn and self._limits.request > QUICK_SECONDS
        async with self._free:
            try:
                return await self._play(experiment, quick=quick)
            except LoginRefusedError:
                raise
            except InspectError:
                pass
            try:  # One upgrade may fail, or be slower than the short deadline.
                return await self._play(experiment, quick=False)
            except InspectError as error:
                raise self.gone(str(error)) if self.runs else error from None

    def gone(self, reason: str) -> InspectError:
        """For a Brain that worked at first."""
        last = list(self._unheard.values())[-self._jobs :] or [self._last_sent]
        sent = "".join(f"\n  {clip(text, 400)}" for text in dict.fromkeys(last))
        return InspectError(f"the Brain went away: {reason}\nSent last:{sent}")

    async def _play(self, experiment: Experiment, *, quick: bool) -> Trial:
        entries: list[LinkedEntry] = []
        limits = self._limits
        short = {"request": QUICK_SECONDS, "ping": min(QUICK_SECONDS, limits.ping)}
        longest = limits.turn if experiment.has_turn else max(limits.request, limits.ping)
        timeout = (QUICK_SECONDS if quick else longest) + SPARE_SECONDS
        options = Options(timeout=timeout, allow_writes=self._allow_writes, delete_sessions=True)
        note = partial(self._note, next(self._numbers), entries)
        with using_deadlines(short if quick else None):
            played = await play(experiment.plan, self._logins, options, note, rate=self._rate)
        self.runs += 1
        return Trial(experiment, played, entries, quick)

    def _note(self, run: int, entries: list[LinkedEntry], entry: LinkedEntry) -> None:
        entries.append(entry)
        match entry.event:
            case Frame(deliberate=True, connection=connection, text=text):
                self.frames += 1
                self._last_sent = "a binary frame" if text is None else text
                self._unheard.setdefault((run, connection), self._last_sent)
            case Frame(sender="brain", connection=connection):
                self._unheard.pop((run, connection), None)
            case Close(sender="brain", connection=connection, code=code) if code != _LOST:
                self._unheard.pop((run, connection), None)
