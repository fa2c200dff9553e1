from typing import TYPE_CHECKING

import click

from vance_inspect.cli import options
from vance_inspect.cli.output import painter, print_json, print_lines
from vance_inspect.errors import InspectError

if TYPE_CHECKING:
    from vance_inspect.inspection.findings import Level


@click.command(
    epilog=options.example("check bug.jsonl", "check *.jsonl --format junit --fail-on error")
)
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=options.FILE)
@options.output_format("text", "json", "junit")
@options.fail_on
@options.drift
@options.ignore
@options.webhook
def command(
    files: tuple[str, ...],
    output: str,
    fail_on: "Level",
    drift: bool,
    ignore: frozenset[str],
    webhook: tuple[str, ...],
) -> None:
    """Say what is wrong in recordings, HARs or flow files."""
    from vance_inspect.report import findings
    from vance_inspect.report.checking import check

    reports, unread = [], {}
    for file in files:
        try:
            reports.append(check(file, ignore=ignore, webhooks=webhook))
        except InspectError as error:
            unread[file] = str(error)
            click.echo(f"vance-inspect: {error}", err=True)
    failed = any(found.at_least(fail_on) for report in reports for found in report.findings)
    status = 2 if unread else int(failed)
    # A reader that leaves early, such as head, must not turn a failure into a pass.
    click.get_current_context().meta["status"] = status
    if output == "junit":
        from vance_inspect.report import junit

        print(junit.document(junit.suites(reports, fail_on, unread)))
    elif output == "json" and reports:
        print_json(findings.to_json(reports))
    elif reports:
        drift = drift or fail_on in ("drift", "note")
        for report in reports:
            print_lines(findings.to_text(report, painter(), drift=drift))
        print(findings.tally(reports))
    raise SystemExit(status)
