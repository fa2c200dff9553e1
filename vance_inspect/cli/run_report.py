"""The report with which `run` ends."""

import json
import os
import sys
from contextlib import AbstractContextManager, nullcontext

import click

from vance_inspect.cli.fault_options import as_flag
from vance_inspect.cli.output import painter
from vance_inspect.errors import cause
from vance_inspect.inspection.findings import Level
from vance_inspect.recording.redaction.content import redact_content
from vance_inspect.recording.writer import OutputFile
from vance_inspect.report import findings
from vance_inspect.report.junit import to_junit
from vance_inspect.report.paint import plain
from vance_inspect.runner.runner import RunResult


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
    idle = [redact_content(as_flag(each.fault)) for each in result.faults if not each.hits]
    for warning in (*result.warnings, *(f"{flag} never struck" for flag in idle)):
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
