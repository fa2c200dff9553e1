"""The report with which `run` ends."""

import json
import sys
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import SubElement

import click

from vance_inspect.cli.output import painter
from vance_inspect.errors import cause
from vance_inspect.inspection.findings import Level
from vance_inspect.protocol.text import visible
from vance_inspect.recording.redaction.content import redact_content
from vance_inspect.recording.writer import OutputFile
from vance_inspect.report import findings, junit
from vance_inspect.report.paint import plain
from vance_inspect.runner.expectations import Expectation
from vance_inspect.runner.runner import RunResult
from vance_inspect.runner.shell import as_flag


def write_report(
    result: RunResult,
    expected: Sequence[Expectation],
    file: OutputFile | None,
    format: str,
    fail_on: Level,
    drift: bool,
) -> int:
    """Returns the exit status."""
    report, tally = result.report, findings.tally([result.report])
    unmet = [each for each in expected if each.status]
    reasons = [f"vance-inspect: {each.reason}" for each in unmet]
    reasons += [f"vance-inspect: {result.problem}"] if result.problem else []
    if format == "junit":
        text = _junit(result, expected, fail_on)
    elif format == "json":
        text = json.dumps(_json(result, expected), indent=2)
    else:
        lines = findings.to_text(report, plain if file else painter(sys.stderr), drift=drift)
        text = "\n".join([*lines, tally, *(reasons if file else ())])
    for warning in _warnings(result):
        click.echo(f"vance-inspect: warning: {warning}", err=True)
    written = file is None or _write(file, text)
    click.echo("\n".join([tally if file else text, *reasons]), err=True)
    broken = next((each.status for each in unmet if not each.untested), 0)
    found = any(finding.at_least(fail_on) for finding in report.findings)
    return broken or int(found) or (2 if unmet or result.problem or not written else 0)


def _write(file: OutputFile, text: str) -> bool:
    try:
        with file.replacement() as stream:
            stream.write(f"{text}\n".encode())
    except OSError as error:
        click.echo(f"vance-inspect: cannot write the report: {cause(error)}", err=True)
        return False
    return True


def _warnings(result: RunResult) -> Iterator[str]:
    yield from result.warnings
    for each in result.faults:
        if each.fault.action == "respond" and not each.hits:
            yield f"{as_flag(each.fault, redact_content)} never struck"
    for connection in result.still_open:
        who = visible(", ".join(filter(None, [connection.user, connection.profile])))
        yield (
            f"connection {connection.number}{f' ({who})' if who else ''} was still open when the "
            "command ended, so the rest of it was not checked"
        )


def _json(result: RunResult, expected: Sequence[Expectation]) -> dict[str, object]:
    return findings.to_json([result.report]) | {
        "checks": [
            {"name": each.name, "passed": not each.status, "reason": each.reason or None}
            for each in expected
        ],
        "openConnections": [connection.number for connection in result.still_open],
        "error": result.problem,
    }


def _junit(result: RunResult, expected: Sequence[Expectation], fail_on: Level) -> str:
    report = result.report
    unread = {report.file: result.problem} if result.problem else {}
    root = junit.suites([report] if report.events else [], fail_on, unread)
    suite = SubElement(root, "testsuite", name="checks")
    for each in expected:
        case = SubElement(suite, "testcase", classname="checks", name=each.name)
        if each.status:
            tag = "error" if each.untested else "failure"
            SubElement(case, tag, message=each.reason).text = each.reason
    if warnings := list(_warnings(result)):
        SubElement(suite, "system-err").text = "\n".join(warnings)
    return junit.document(root)
