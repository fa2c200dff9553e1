"""What the judge gets: the recorded run, the live run, and how the one was played as the other."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from vance_inspect.inspection.findings import Finding
from vance_inspect.replay.activities import Activities, Activity
from vance_inspect.replay.options import Options
from vance_inspect.replay.periods import Period
from vance_inspect.replay.planning.bugs import Bug
from vance_inspect.replay.traffic import Transmission
from vance_inspect.replay.transcript import Transcript


@dataclass(frozen=True)
class InspectedRun:
    transcript: Transcript
    findings: Sequence[Finding]
    """With one for each event that matches `--expect`."""
    activities: Activities

    def item(self, number: int | None) -> Transmission | None:
        return self.transcript.item(number or 0)

    def during(self, step: Transmission) -> list[Activity]:
        """The turns, tool calls and transfers that were running at this step."""
        return self.activities.during(step.number, step.at)


@dataclass(frozen=True)
class Replayed:
    """Plain data. Event numbers are the recording's unless a field says otherwise."""

    recorded: InspectedRun
    live: InspectedRun
    twins: Mapping[int, int]
    """For each recorded event that happened again, the live event that took its place."""

    played_until: float
    """The recorded time at which the replay stopped."""
    options: Options
    skipped: Mapping[int, str]
    """Why a step was not sent."""
    altered: Mapping[int, str]
    """Why a step was not sent as it was recorded."""
    mistimed: Mapping[int, str]
    """Why a step missed its recorded place in a turn, tool call or transfer."""
    failed_calls: Mapping[int, int | None]
    """The live status of each REST call that did not succeed."""
    without_history: Collection[str]
    """The recorded sessions that had a history, and were replaced by new ones."""
    with_control_frames: Collection[int]
    """The evicted connections whose control pings and pongs are in the recording."""

    waits: Mapping[Bug, Period]
    """How long the recorded client waited for each bug to show, if it had to."""
    completed_waits: Collection[Period]
    pings_behind: Mapping[int, int]
    """For a step that may stop the Brain reading, the live `ping` that was sent right after it."""
    final_pings: Mapping[int, int]
    """For a connection, the live `ping` that was sent after all the waiting."""

    def twin(self, item: Transmission | None) -> Transmission | None:
        return self.live.item(self.twins.get(item.number)) if item else None
