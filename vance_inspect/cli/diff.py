from typing import TYPE_CHECKING, NoReturn

import click

from vance_inspect.cli import options
from vance_inspect.cli.output import print_json, print_lines

if TYPE_CHECKING:
    from vance_inspect.replay.compare.comparison import Comparison


def _names(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    names: dict[str, str] = {}
    for pair in given:
        old, _equals, new = pair.partition("=")
        if not (old and new):
            raise click.BadParameter(f"{pair!r} is not OLD=NEW")
        if names.setdefault(old, new) != new:
            raise click.BadParameter(f"{old!r} is mapped twice")
    return names


map_option = click.option(
    "--map",
    "names",
    multiple=True,
    metavar="OLD=NEW",
    callback=_names,
    help="A name, such as a project's, that is another in the new run. May be repeated.",
)


comparison_options = options.group(
    map_option,
    click.option(
        "--exact", is_flag=True, help="Compare every value but ids and times, on both sides."
    ),
    click.option(
        "--ignore-path",
        "ignore_paths",
        multiple=True,
        metavar="PATH",
        help="Leave out a field, such as data.projects.*.enabled. May be repeated.",
    ),
    options.output_format("text", "json"),
)


def conclude(
    comparison: "Comparison", output: str, labels: tuple[str, str], **runs: str
) -> NoReturn:
    """Print the comparison and exit with its verdict."""
    from vance_inspect.replay.compare.comparison import render

    status = click.get_current_context().meta["status"] = int(not comparison.same)
    if output == "json":
        print_json({**runs, **comparison.as_json()})
    else:
        print_lines(render(comparison, *labels))
    raise SystemExit(status)


@click.command(
    epilog=options.example(
        "diff before.jsonl after.jsonl", "diff a.jsonl b.jsonl --exact --ignore-path data.content"
    )
)
@click.argument("a", type=options.FILE)
@click.argument("b", type=options.FILE)
@comparison_options
def command(
    a: str, b: str, names: dict[str, str], exact: bool, ignore_paths: tuple[str, ...], output: str
) -> None:
    """Compare two recordings of the same work.

    Ids, times, the model's words and the order of concurrent pushes are no differences. Exit
    status: 0 same behaviour, 1 it differs.
    """
    from vance_inspect.recording.sources import read_events
    from vance_inspect.replay.compare.comparer import Criteria, compare

    if a == b == "-":
        raise click.UsageError("only one of A and B can be stdin")
    criteria = Criteria(exact, ignore_paths, names)
    conclude(compare(read_events(a), read_events(b), criteria), output, ("A", "B"), a=a, b=b)
