"""Which probes are sent in which scene, phase by phase."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, permutations, zip_longest
from random import Random
from typing import Literal

from vance_inspect.explore import scenes
from vance_inspect.explore.payloads import SESSION
from vance_inspect.explore.probes import ENVELOPE, Probe, TypeProbes, envelope_probes
from vance_inspect.explore.scenes import DuringTurn, Race, Scene
from vance_inspect.explore.toolkit import Toolkit
from vance_inspect.protocol.payloads.base import Kind
from vance_inspect.protocol.traits import Trait

Phase = Literal["fields", "sequences", "moments", "races", "random"]

_BATCH = 25
"""So many probes share one session."""
_RACE_TRIES = 3
_RANDOM_VALUES, _RANDOM_SEQUENCES = 12, 60
_ENDS_BINDING: tuple[Trait, ...] = ("binds", "unbinds", "ends-session")
_CHANGES_STATE: tuple[Trait, ...] = (
    *_ENDS_BINDING,
    "starts-turn",
    "stops-process",
    "pauses-process",
    "resumes-process",
)


@dataclass(frozen=True)
class Case:
    scene: Scene
    probes: tuple[Probe, ...]

    @property
    def is_race(self) -> bool:
        return isinstance(self.scene, Race)

    @property
    def has_prompt(self) -> bool:
        """Then it costs model calls."""
        return isinstance(self.scene, DuringTurn) or any(probe.prompts for probe in self.probes)

    @property
    def name(self) -> str:
        """The same in every run."""
        return f"{' + '.join(f'{p.type} {p.label}' for p in self.probes)}, {self.scene.name}"

    def only(self, probe: Probe) -> "Case":
        """Without its other probes, unless it takes two."""
        alone = not self.is_race and probe in self.probes and len(self.probes) > 1
        return replace(self, probes=(probe,)) if alone else self


def at_home(probes: Sequence[Probe]) -> Iterator[Case]:
    """Probes of one type, in the state in which that type should succeed."""
    alone = [probe for probe in probes if probe.prompts or probe.has(*_ENDS_BINDING)]
    together = [probe for probe in probes if probe not in alone]
    batches = [together[start : start + _BATCH] for start in range(0, len(together), _BATCH)]
    for batch in (*batches, *([probe] for probe in alone)):
        yield Case(_home(batch[0]), tuple(batch))


def _home(probe: Probe) -> Scene:
    if probe.has("binds") and SESSION in probe.values(Kind.ID):
        return scenes.AFTER_UNBIND
    return scenes.UNBOUND if probe.row.needs == "unbound" else scenes.BOUND


class Cases:
    """Make it once the survey has chosen each type's base."""

    def __init__(self, toolkit: Toolkit, chosen: Collection[str], guest: bool, seed: int) -> None:
        self._toolkit, self._chosen, self._guest = toolkit, chosen, guest
        self._random = Random(seed)
        self._types = [each for each in toolkit.types if each.type in chosen]
        self._random.shuffle(self._types)
        # A type from a catalog file is the likeliest to be new, so it goes first.
        self._types.sort(key=lambda each: each.row.file is None)

    def fields(self) -> list[Case]:
        """The envelope, then a batch of each type in turn, so that a short run reaches them all."""
        cases = _in_turn(at_home(each.valid() + each.mutated()) for each in self._types)
        if ENVELOPE in self._chosen:
            ping = self._toolkit.request("keep-alive")
            cases[:0] = at_home(envelope_probes(ping, self._toolkit.known))
        return sorted(cases, key=lambda case: (case.has_prompt, case.probes[0].has("starts-turn")))

    def sequences(self) -> list[Case]:
        by_state = []
        for state in scenes.states(self._toolkit.known.process):
            if self._guest or not state.needs_guest:
                probes = [self._aimed(each, state.process) for each in self._requests()]
                if state.ends_session:
                    by_state.append(_after_an_end(state, probes))
                else:
                    by_state.append(list(_grouped(state, probes, *_CHANGES_STATE)))
        return sorted(
            _in_turn([self._turns_after_writes(), *by_state]), key=lambda case: case.has_prompt
        )

    def _turns_after_writes(self) -> list[Case]:
        """What a request has stored may break the next turn."""
        steers = [each.base for each in self._types if each.base.has("starts-turn")]
        writes = (each.base for each in self._types if each.row.reply)
        others = (w for w in writes if not w.has("reads-only", "keep-alive", *_CHANGES_STATE))
        return [Case(scenes.BOUND, (write, steer)) for write in others for steer in steers]

    def moments(self, turns: Sequence[DuringTurn]) -> list[Case]:
        """The requests that wait for the turn go first, since they have most to do with it."""
        probes = [self._aimed(each, self._toolkit.known.process) for each in self._requests()]
        probes = [probe for probe in probes if probe.row.needs != "unbound" or not probe.prompts]
        alone: tuple[Trait, ...] = ("unbinds", "ends-session", "waits-for-turn")
        cases = _in_turn(_grouped(turn, probes, *alone) for turn in turns)
        return sorted(cases, key=lambda case: not case.probes[0].has("waits-for-turn"))

    def races(self) -> list[Case]:
        """Each request against itself, and then each pair of those that change the state."""
        binds = [probe for probe in self._requests() if probe.has("binds")]
        bases = [each.base for each in self._types if "binds" not in each.row.traits]
        writes = [
            probe.having(Kind.PROCESS, scenes.WORKER) if probe.has("creates-process") else probe
            for probe in bases
            if probe.row.reply or probe.has("ends-session")
            if not probe.has("reads-only", "keep-alive")
        ]
        chat = self._toolkit.known.process
        changes = [
            probe if probe.has("creates-process") else probe.having(Kind.PROCESS, chat)
            for probe in writes
            if probe.has(*_CHANGES_STATE, "creates-process")
        ]
        races = [race for race in scenes.RACES_IN_A_SESSION if self._guest or not race.needs_guest]
        twice = [Case(scenes.TWO_BINDS, (probe, probe)) for probe in binds]
        twice += [Case(race, (probe, probe)) for probe in writes for race in races]
        pairs = [Case(race, pair) for pair in permutations(changes, 2) for race in races]
        self._random.shuffle(pairs)
        quick = [case for case in twice if not case.has_prompt]
        rest = [case for case in twice if case.has_prompt] + pairs
        return quick * _RACE_TRIES + sorted(rest, key=lambda case: case.has_prompt)

    def random(self) -> Iterator[Case]:
        """Random values and random sequences, with no turn. Making the values takes time."""
        types = [each for each in self._types if not each.base.prompts]
        for each in types:
            yield from at_home(each.generated(_RANDOM_VALUES, self._random))
        probes = [probe for each in types for probe in each.valid() if not probe.prompts]
        writes = [p for p in probes if p.row.reply and not p.has("reads-only", "keep-alive")]
        for _ in range(min(_RANDOM_SEQUENCES, len(writes) ** 2)):
            yield Case(scenes.BOUND, tuple(self._random.choices(writes, k=6)))

    def _requests(self) -> list[Probe]:
        """Each type's base. A bind may do several things, so it comes with each valid payload."""
        return [
            probe
            for each in self._types
            for probe in (_ways_to_bind(each) if "binds" in each.row.traits else [each.base])
        ]

    @staticmethod
    def _aimed(probe: Probe, process: str | None) -> Probe:
        return probe.having(Kind.PROCESS, process) if process and not probe.has("binds") else probe


def _ways_to_bind(probes: TypeProbes) -> list[Probe]:
    quiet = (probe for probe in probes.valid() if not probe.prompts)
    return [p for p in quiet if p.label == "valid" or SESSION in p.values(Kind.ID)]


def _grouped(scene: Scene, probes: Sequence[Probe], *alone: Trait) -> Iterator[Case]:
    """A probe with one of these traits gets the scene to itself, and the others share it."""
    yield from (Case(scene, (probe,)) for probe in probes if probe.has(*alone))
    if rest := tuple(probe for probe in probes if not probe.has(*alone)):
        yield Case(scene, rest)


def _after_an_end(state: Scene, probes: Sequence[Probe]) -> list[Case]:
    """What would leave the session is left out. A turn has its own case, which can wait."""
    within = [p for p in probes if SESSION in p.values(Kind.ID) or not p.has(*_ENDS_BINDING)]
    return list(_grouped(state, within, "starts-turn"))


def _in_turn(groups: Iterable[Iterable[Case]]) -> list[Case]:
    return list(filter(None, chain.from_iterable(zip_longest(*groups))))
