"""What `reproduce` prints: text, JSON or JUnit."""

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from xml.etree.ElementTree import Element

from vance_inspect.cli.output import painter, print_json, print_lines
from vance_inspect.protocol.text import count, duration, visible
from vance_inspect.replay.reproduce.verdict import VERDICTS, Reproduction
from vance_inspect.report.junit import one_suite, verdict_case

_COLOURS = {"reproduced": "error", "undecided": "warning", "gone": "client"}
_TAGS = {"reproduced": "failure", "undecided": "error", "gone": "system-out"}


@dataclass(frozen=True)
class Shrunk:
    file: str
    steps: list[str]
    runs: int
    seconds: float
    stopped: str | None
    """Why the search did not get to its end."""

    def lines(self) -> list[str]:
        effort = f"{count(self.runs, 'run')} in {duration(1000 * self.seconds)}"
        early = f"; the best so far, as {visible(self.stopped)}" if self.stopped else ""
        head = f"{visible(self.file)} has {count(len(self.steps), 'step')} ({effort}{early}):"
        return [head, *(f"  {number}. {step}" for number, step in enumerate(self.steps, 1))]


def print_text(result: Reproduction, shrunk: Shrunk | None) -> None:
    paint = painter()
    verdict = paint(_COLOURS[result.verdict], result.verdict)
    print(f"{paint('strong', visible(result.file))}: {verdict}: {result.reason}")
    print_lines(shrunk.lines() if shrunk else ())
    sys.stdout.flush()


def print_summary(results: Sequence[Reproduction], shrunk: Shrunk | None, output: str) -> None:
    if output == "json":
        more = {"shrunk": asdict(shrunk) | {"seconds": round(shrunk.seconds, 1)}} if shrunk else {}
        print_json({"files": [result.to_json() | more for result in results]})
    elif output == "junit":
        print(one_suite("reproduce", (_case(result, shrunk) for result in results)))
    elif len(results) > 1:
        tally = Counter(result.verdict for result in results)
        counts = ", ".join(f"{tally[verdict]} {verdict}" for verdict in VERDICTS)
        print(f"{counts}, of {len(results)} files")


def _case(result: Reproduction, shrunk: Shrunk | None) -> Element:
    verdict, lines = result.verdict, [result.reason, *(shrunk.lines() if shrunk else ())]
    return verdict_case("reproduce", visible(result.file), _TAGS[verdict], verdict, lines)
