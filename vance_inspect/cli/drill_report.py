"""What `drill` prints: a row for each fault as its runs end, and the result as JSON or JUnit."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element, SubElement

import click

from vance_inspect.cli.output import painter, print_json
from vance_inspect.protocol.text import count, duration, visible
from vance_inspect.report.junit import one_suite, verdict_case
from vance_inspect.runner.drill import Drill, DrillRun
from vance_inspect.runner.shell import command_line, flag_words

_GRAVEST_FIRST = {"failed": "error", "undecided": "warning", "recovered": "client"}
"""Each verdict with its colour."""
_TAGS = {"failed": "failure", "undecided": "error", "recovered": "system-out"}


class DrillPrinter:
    """The table goes to stdout; with JSON or JUnit there, it goes to stderr as progress."""

    def __init__(
        self, drill: Drill, format: str, run_options: Sequence[str], argv: Sequence[str]
    ) -> None:
        self._drill, self._format = drill, format
        self._run_options, self._argv = run_options, argv
        self._table = sys.stdout if format == "text" else sys.stderr
        self._printed: list[str] = []

    def announce(self, jobs: int) -> None:
        runs, seconds = len(self._drill.runs), self._drill.clean_seconds
        click.echo(
            f"The clean run took {duration(seconds * 1000)}. Next: {count(runs, 'run')} for "
            f"{count(len(self._by_fault()), 'fault')}, {min(jobs, runs)} at a time. "
            "Each may cost model calls.",
            err=True,
        )

    def listing(self) -> None:
        firsts = [tries[0] for tries in self._by_fault().values()]
        if self._format == "json":
            faults = [{"fault": run.scenario.name, "command": self._repeat(run)} for run in firsts]
            print_json({"faults": faults})
        else:
            for run in firsts:
                print(f"{self._padded(run.scenario.name)}  {command_line(_flags(run))}")
        runs = count(len(self._drill.runs), "run")
        click.echo(f"A drill would make {runs} after the clean one.", err=True)

    def result(self, run: DrillRun) -> None:
        tries = self._by_fault()[run.scenario.name]
        if all(each.reason for each in tries):
            self._row(tries)
        else:
            click.echo(f"{run.scenario.name}, try {run.number}: {run.verdict}", err=True)

    def finish(self, stopped: str | None) -> None:
        """`stopped` says why some runs were not made."""
        by_fault = self._by_fault()
        made = {name for name, tries in by_fault.items() if any(run.reason for run in tries)}
        for run in self._drill.runs:
            run.reason = run.reason or f"not run: {stopped}"
        for name, tries in by_fault.items():
            if name in made and name not in self._printed:
                self._row(tries)
        verdicts = Counter[str](_deciding(tries).verdict for tries in by_fault.values())
        tally = ", ".join(f"{verdicts[each]} {each}" for each in reversed(_GRAVEST_FIRST))
        if left := len(by_fault) - len(made):
            tally += f" ({left} not run: {stopped})"
        print(tally, file=self._table)
        if self._format == "json":
            print_json({"runs": list(map(self._to_json, self._drill.runs))})
        elif self._format == "junit":
            print(one_suite("drill", map(self._case, by_fault.values())))

    def error(self, reason: str) -> None:
        """A CI server that finds no report may take that for a pass."""
        if self._format == "json":
            print_json({"runs": [], "error": reason})
        elif self._format == "junit":
            case = Element("testcase", classname="drill", name="clean run")
            text = visible(reason, lines=True)
            SubElement(case, "error", message=text.partition("\n")[0]).text = text
            print(one_suite("drill", [case]))

    def _by_fault(self) -> dict[str, list[DrillRun]]:
        tries: dict[str, list[DrillRun]] = {}
        for run in self._drill.runs:
            tries.setdefault(run.scenario.name, []).append(run)
        return tries

    def _padded(self, name: str) -> str:
        return name.ljust(max(map(len, self._by_fault())))

    def _row(self, tries: list[DrillRun]) -> None:
        run, total, paint = _deciding(tries), len(self._by_fault()), painter(self._table)
        self._printed.append(run.scenario.name)
        progress = f"{len(self._printed):>{len(str(total))}}/{total}"
        verdict = paint(_GRAVEST_FIRST[run.verdict], f"{run.verdict:<9}")
        row = f"{progress}  {self._padded(run.scenario.name)}  {verdict}  {_reason(tries)}"
        details = [f"{' ' * len(progress)}    {line}" for line in self._details(run)]
        print("\n".join([row, *details]), file=self._table, flush=True)

    def _details(self, run: DrillRun) -> Iterator[str]:
        if run.verdict == "failed":
            yield self._repeat(run)
        if run.verdict != "recovered" and run.recording:
            yield f"recording: {visible(run.recording)}"

    def _repeat(self, run: DrillRun) -> str:
        """The `run` command that plants the same faults."""
        mask = self._drill.mask.word
        timeout = ["--timeout", f"{run.timeout:g}"] if run.hung else []
        options = [*map(mask, self._run_options), *_flags(run), *timeout]
        return command_line(["vance-inspect", "run", *options, "--", *map(mask, self._argv)])

    def _to_json(self, run: DrillRun) -> dict[str, object]:
        return {
            "fault": run.scenario.name,
            "try": run.number,
            "verdict": run.verdict,
            "reason": run.reason,
            "findings": [finding.to_json() for finding in run.findings],
            "recording": run.recording,
            "command": self._repeat(run),
        }

    def _case(self, tries: list[DrillRun]) -> Element:
        run = _deciding(tries)
        lines = [_reason(tries), *self._details(run)]
        return verdict_case("drill", run.scenario.name, _TAGS[run.verdict], run.verdict, lines)


def _flags(run: DrillRun) -> list[str]:
    return [word for fault in run.scenario.faults for word in flag_words(fault)]


def _deciding(tries: list[DrillRun]) -> DrillRun:
    return min(tries, key=lambda run: list(_GRAVEST_FIRST).index(run.verdict))


def _reason(tries: list[DrillRun]) -> str:
    run = _deciding(tries)
    alike = sum(each.verdict == run.verdict for each in tries)
    return (f"{alike} of {len(tries)}: " if len(tries) > 1 else "") + visible(run.reason)
