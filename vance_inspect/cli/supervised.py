"""What `run` does: a command beside a proxy, and the report on what passed between them."""

import asyncio
import json
import os
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass

import click

from vance_inspect.cli.child import run_command
from vance_inspect.cli.fault_options import as_flag
from vance_inspect.cli.headless import EventPrinter
from vance_inspect.cli.output import painter
from vance_inspect.errors import InspectError, cause
from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.findings import Level
from vance_inspect.inspection.journal import read_journal_line
from vance_inspect.inspection.review import Outcome
from vance_inspect.proxy.process import ProxyProcess
from vance_inspect.proxy.settings import Settings
from vance_inspect.recording.events import Tick
from vance_inspect.recording.redaction.content import redact_content
from vance_inspect.recording.tail import Tail
from vance_inspect.recording.writer import OutputFile
from vance_inspect.report import findings
from vance_inspect.report.findings import Report
from vance_inspect.report.junit import to_junit
from vance_inspect.report.paint import plain

_LINGER_SECONDS = 3
"""How long the command's connections may take to end after it has."""


@dataclass(frozen=True, slots=True)
class RunResult:
    status: int
    """The command's; 128 plus the signal if one ended it."""
    report: Report
    warnings: list[str]
    problem: str | None
    """Why the report proves nothing."""


async def run_supervised(
    settings: Settings, argv: Sequence[str], *, print_events: bool
) -> RunResult:
    warnings: list[str] = []
    async with ProxyProcess(settings) as proxy:
        proxy.on_warning(warnings.append)  # The terminal is the command's, so they wait.
        journal, printer = proxy.journal.fileno(), None
        if print_events:
            printer = EventPrinter(journal, painter(sys.stderr), warnings.append, lambda: None, 2)
            printer.start()
        status = await run_command(argv, _environment(proxy))
        with suppress(InspectError):  # The proxy has died, which is said below.
            warnings += await _idle_faults(proxy)
        failed = await proxy.stop()
        if printer:
            await asyncio.to_thread(printer.finish)
        report, problem = _read_journal(journal, settings.record or "run"), None
        if failed:
            problem = await proxy.wait()
        elif not report.events:
            problem = _why_no_traffic(proxy.address)
    return RunResult(status, report, warnings, problem)


def report_file(path: str | None, *, force: bool) -> AbstractContextManager[OutputFile | None]:
    if path is None:
        return nullcontext()
    return OutputFile(path, force=force or (os.path.exists(path) and not os.path.isfile(path)))


def write_report(result: RunResult, file: OutputFile | None, format: str, fail_on: Level) -> bool:
    """Returns whether it could be written."""
    report, tally = result.report, findings.tally([result.report])
    if format == "junit":
        unread = {report.file: result.problem} if result.problem else {}
        text = to_junit([report] if report.events else [], fail_on, unread)
    elif format == "json":
        text = json.dumps(findings.to_json([report]), indent=2)
    else:
        text = "\n".join([*findings.to_text(report, plain if file else painter(sys.stderr)), tally])
    for warning in result.warnings:
        click.echo(f"vance-inspect: warning: {warning}", err=True)
    written = True
    try:
        if file:
            with file.replacement() as stream:
                stream.write(f"{text}\n".encode())
    except OSError as error:
        written = False
        click.echo(f"vance-inspect: cannot write the report: {cause(error)}", err=True)
    click.echo(tally if file else text, err=True)
    if result.problem:
        click.echo(f"vance-inspect: {result.problem}", err=True)
    return written


def _environment(proxy: ProxyProcess) -> dict[str, str]:
    url = proxy.url.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:")
    # The way to the Brain is the proxy's business, and holds secrets.
    own = ("VANCE_HEADER", "VANCE_UPSTREAM_PROXY")
    return {name: value for name, value in os.environ.items() if name not in own} | {
        "VANCE_BRAIN_WSBASE": "ws" + url.removeprefix("http"),
        "VANCE_BRAIN_HTTPBASE": url,
        "BRAIN_PORT": url.rpartition(":")[2],
        "VANCE_INSPECT_URL": url,
        "VANCE_INSPECT_CONTROL": os.path.abspath(proxy.control.path),
    }


async def _idle_faults(proxy: ProxyProcess) -> list[str]:
    """Wait for the last of the traffic, and name the faults that have tested nothing."""
    loop = asyncio.get_running_loop()
    deadline = loop.time() + _LINGER_SECONDS
    while (status := await proxy.control.status()).connections and loop.time() < deadline:
        await asyncio.sleep(0.02)
    idle = [each.fault for each in status.faults if not each.hits]
    return [f"{redact_content(as_flag(fault))} never struck" for fault in idle]  # CI keeps a log.


def _read_journal(descriptor: int, name: str) -> Report:
    tail, outcome, events = Tail(descriptor), Outcome(), 0
    while lines := tail.lines():
        for item in filter(None, map(read_journal_line, lines)):
            entry = item if isinstance(item, Entry) else Entry(0, Tick(0), late=[item])
            events = entry.number or events
            outcome.add_findings(entry)
    return Report(name, events, outcome.findings())


def _why_no_traffic(address: str) -> str:
    folders = (".vancetope", os.environ.get("VANCE_HOME") or os.path.expanduser("~/.vancetope"))
    folder = next(filter(os.path.isdir, folders), "")
    file = os.path.join(folder, "project.eddie.yaml")
    opening = f"no traffic reached the proxy on {address}."
    if folder and os.path.isfile(file):
        return (
            f"{opening} If the command is foot, brain.wsBase and brain.httpBase in {file} override "
            "VANCE_BRAIN_WSBASE and VANCE_BRAIN_HTTPBASE: take them out"
        )
    return (
        f"{opening} The command must take the Brain's address from VANCE_BRAIN_WSBASE and "
        "VANCE_BRAIN_HTTPBASE, BRAIN_PORT or VANCE_INSPECT_URL; for foot, brain.wsBase and "
        "brain.httpBase in a project.eddie.yaml override them"
    )
