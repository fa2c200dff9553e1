from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from vance_inspect.cli import options, playing
from vance_inspect.cli.diff import map_option
from vance_inspect.errors import InspectError, cause

if TYPE_CHECKING:
    from vance_inspect.client.login import Logins
    from vance_inspect.replay.reproduce.selector import BugSelector
    from vance_inspect.replay.reproduce.verdict import Reproduction

_SKIP = 125
"""To `git bisect run`, this commit cannot be tested."""
_ABORT = 128
"""To `git bisect run`, no commit can be tested."""
_SUFFIXES = (".jsonl", ".har", ".mitm")
_SHRINK_JOBS, _SHRINK_SECONDS = 4, 600


def _bisect(context: click.Context, _: click.Parameter, given: bool) -> None:
    if given:
        context.meta["trouble"] = _SKIP


@click.command(
    epilog=options.example(
        "reproduce bug.jsonl --to http://localhost:9990 --user ada",
        "reproduce bug.jsonl --to http://localhost:9990 --user ada --shrink small.jsonl",
        "reproduce regressions/ --to http://localhost:9990 --user ada --format junit",
    )
)
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=options.FILE)
@click.option(
    "--rule",
    "rules",
    multiple=True,
    metavar="NAME",
    callback=options.parse_rules,
    shell_complete=options.complete_rule,
    help="Only this rule's findings, of any level. Default: every error and warning.",
)
@click.option("--event", type=click.IntRange(min=1), metavar="N", help="Only the bug at event N.")
@click.option(
    "--expect",
    metavar="FILTER",
    callback=options.parse_filter,
    help="A symptom that no rule knows, such as 'data.errorCode=409'.",
)
@click.option(
    "--tries",
    type=int,
    default=1,
    metavar="N",
    help="Repeat a race N times, and say how often it came.",
)
@click.option(
    "--shrink",
    type=click.Path(dir_okay=False),
    metavar="OUT",
    help="Write the smallest recording that still reproduces.",
)
@click.option(
    "--jobs",
    type=click.IntRange(1, 64),
    metavar="N",
    help=f"Runs side by side, each in a session of its own. Default: {_SHRINK_JOBS} with --shrink, "
    "else 1.",
)
@options.seconds(
    "--budget",
    f"Stop shrinking after so long, and keep the best so far. Default: {_SHRINK_SECONDS}.",
)
@click.option(
    "--bisect",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_bisect,
    help=f"Exit with {_SKIP} in place of 2, so that `git bisect run` skips the commit; "
    f"with {_ABORT}, which stops it, if the login is refused.",
)
@options.output_format("text", "json", "junit")
@playing.replay_options
@map_option
def command(files: tuple[str, ...], output: str, **given: Any) -> None:
    """Replay recordings against a Brain, and say whether their bugs are still there.

    A folder stands for the recordings in it. The Brain really does what is asked, model calls
    included. Exit status: 0 gone, 1 reproduced, 2 undecided.
    """
    from vance_inspect.cli import verdicts
    from vance_inspect.replay.reproduce.selector import BugSelector
    from vance_inspect.replay.reproduce.verdict import worst

    paths = [path for file in files for path in _recordings(file)]
    _check(paths, given)
    selector = BugSelector(given["rules"], given["event"], given["expect"])
    playing.options_of(given)  # A bad option is an error, and not a verdict on each file.
    meta, results, shrunk = click.get_current_context().meta, [], None
    statuses = {"gone": 0, "reproduced": 1, "undecided": meta.get("trouble", 2)}
    meta["status"] = statuses["undecided"]  # For a reader that leaves before the last verdict.
    with playing.logins(given) as logins:
        for path in paths:
            if given["shrink"]:
                from vance_inspect.cli.shrinking import shrink

                limits = given["jobs"] or _SHRINK_JOBS, given["budget"] or _SHRINK_SECONDS
                result, shrunk = shrink(path, logins, selector, *limits, given)
            else:
                result = _reproduce(path, logins, selector, given, several=len(paths) > 1)
            results.append(result)
            if logins.refusal and statuses["undecided"] == _SKIP:
                meta["status"] = _ABORT
            elif len(results) == len(paths) or result.verdict == "reproduced":
                meta["status"] = statuses[worst(each.verdict for each in results)]
            if output == "text":
                verdicts.print_text(result, shrunk)
    verdicts.print_summary(results, shrunk, output)
    raise SystemExit(meta["status"])


def _recordings(file: str) -> list[str]:
    if not (folder := Path(file)).is_dir():
        return [file]
    try:
        names = {path: path.name.lower().removesuffix(".gz") for path in folder.rglob("*")}
    except OSError as error:
        raise InspectError(f"cannot read {file}: {cause(error)}") from None
    found = sorted(path for path, name in names.items() if name.endswith(_SUFFIXES))
    if not found:
        raise InspectError(f"{file} holds no file that ends in {', '.join(_SUFFIXES)}")
    return list(map(str, found))


def _check(paths: list[str], given: dict[str, Any]) -> None:
    for name in ("shrink", "record", "event"):
        if given[name] is not None and len(paths) > 1:
            raise click.UsageError(f"--{name} takes one FILE")
    if given["shrink"] is not None and given["record"]:
        raise click.UsageError("--shrink writes its best run itself; leave out --record")
    if given["shrink"] in ("", "-"):
        raise click.UsageError("--shrink needs the name of a file")
    if given["budget"] and not given["shrink"]:
        raise click.UsageError("--budget bounds --shrink, which is not given")


def _reproduce(
    path: str,
    logins: "Logins",
    selector: "BugSelector",
    given: dict[str, Any],
    *,
    several: bool,
) -> "Reproduction":
    from vance_inspect.protocol.text import clip
    from vance_inspect.recording.sources import read_events
    from vance_inspect.replay.reproduce.run import reproduce, undecided

    name = f"{clip(Path(path).name, 30)} " if several else ""
    with playing.recorder(path, given) as record, playing.status_line() as show:
        try:
            return playing.complete(
                reproduce(
                    path,
                    read_events(path, keep_bodies=given["keep_body"]),
                    logins,
                    playing.options_of(given),
                    selector,
                    jobs=given["jobs"] or 1,
                    on_entry=record,
                    on_progress=lambda progress: show(f"{name}{progress}", progress.waiting),
                )
            )
        except InspectError as error:
            return undecided(path, error)
