"""The first runs. They learn which valid requests succeed, and what ids and names replies give."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from vance_inspect.errors import InspectError
from vance_inspect.explore.cases import Case, at_home
from vance_inspect.explore.probes import Probe, TypeProbes
from vance_inspect.explore.scenes import BOUND, CALL_SECONDS, MOMENTS, DuringTurn
from vance_inspect.explore.toolkit import Toolkit
from vance_inspect.explore.trials import Trial
from vance_inspect.protocol.fields import field_in, values_of_kind
from vance_inspect.protocol.payloads.base import Kind
from vance_inspect.protocol.text import quote

_ROUNDS = 3
"""A request may need an id from a request that itself needs one."""


@dataclass
class Survey:
    toolkit: Toolkit
    run: Callable[[Case], Awaitable[Trial]]

    async def bind(self) -> None:
        """Raises InspectError if no session can be created, since then little can be tested."""
        known, trial = self.toolkit.known, await self.run(Case(BOUND, ()))
        if reason := trial.failed_setup:
            raise InspectError(f"cannot create a session in {quote(known.project)}: {reason}")
        step = min(trial.experiment.setup)
        model = trial.experiment.probes[step].row.reply_model
        for _, name in values_of_kind(model, _reply(trial, step), Kind.PROCESS):
            known.process = str(name)

    async def find_bases(self, types: Sequence[TypeProbes]) -> list[TypeProbes]:
        """Give each type a base that succeeds. Returns those for which there is none."""
        tried: dict[TypeProbes, list[Any]] = {}
        left = list(types)
        for _ in range(_ROUNDS):
            new = [each for each in left if tried.get(each) != _names_in(each)]
            tried |= {each: _names_in(each) for each in new}
            found = await asyncio.gather(*map(self._find_base, new), return_exceptions=True)
            for each, outcome in zip(new, found, strict=True):
                if isinstance(outcome, BaseException):
                    raise outcome
                if outcome:
                    left.remove(each)
        return left

    async def _find_base(self, probes: TypeProbes) -> bool:
        valid = probes.valid()
        probes.base = valid[0]
        successes = await self._successes([probe for probe in valid if not probe.prompts])
        if successes:
            probes.base, reply = successes[0]
            await self._harvest(probes.base, reply)
        return bool(successes) or not probes.row.reply or probes.base.prompts

    async def _successes(self, probes: Sequence[Probe]) -> list[tuple[Probe, dict[str, Any]]]:
        """Each with its reply."""
        trials = [await self.run(case) for case in at_home(probes)]
        return [
            (trial.experiment.probes[step], _reply(trial, step))
            for trial in trials
            for step in sorted(trial.experiment.tested)
            if trial.succeeded(step)
        ]

    async def _harvest(self, probe: Probe, reply: dict[str, Any]) -> None:
        if probe.has("reads-only"):
            self.toolkit.known.names |= dict(_names(probe, reply))
            return
        model = probe.row.reply_model
        ids = [name for name in reply if Kind.ID in field_in(model, name).kinds]
        # Only an id that is new each time was surely made by the request.
        for _, again in await self._successes([probe]) if ids and not probe.has("binds") else ():
            for name in ids:
                if type(reply[name]) is str and again.get(name, reply[name]) != reply[name]:
                    self.toolkit.add_source(name, probe)


def moments_of(prompt: str, trial: Trial) -> list[DuringTurn]:
    """Those that the turn of this prompt had, in a trial with no probe."""
    first = {trait: e.event.at for e in reversed(trial.entries) for trait in e.traits}
    calls_tool = "calls-tool" in first
    output = min(first.get("streams", math.inf), first.get("calls-tool", math.inf))
    thinks = output - first["starts-turn"] > 1000 * CALL_SECONDS
    had = {"call": thinks, "output": "streams" in first, "steer": True, "tool": calls_tool}
    return [DuringTurn(prompt, moment, calls_tool) for moment in MOMENTS if had[moment]]


def _reply(trial: Trial, step: int) -> dict[str, Any]:
    answer = trial.answer(step)
    return answer.message.data if answer else {}


def _names_in(probes: TypeProbes) -> list[Any]:
    """What the survey's knowledge can change in a type's valid probes."""
    return [[*probe.values(Kind.ID), *probe.values(Kind.NAME)] for probe in probes.valid()]


def _names(probe: Probe, reply: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Of the first item in each list: the `name` in `notes` is a `note` or a `noteName`."""
    for field, items in reply.items():
        match items:
            case [{"name": str(name)}, *_] if probe.row.reply_model:
                thing = field.removesuffix("s")
                yield from ((thing, name), (f"{thing}Name", name))
