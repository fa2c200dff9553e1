import os
import random
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from vance_inspect.cli import dialing, options, playing
from vance_inspect.cli.help import CommandWithTopics
from vance_inspect.errors import InspectError, explain

if TYPE_CHECKING:
    from vance_inspect.client.login import Credentials
    from vance_inspect.explore.search import Search


@click.command(
    cls=CommandWithTopics,
    epilog=options.example(
        "explore --to http://localhost:9990 --tenant acme --user ada --project lab --out bugs",
        "explore --to http://localhost:9990 --project lab --prompt 'Count to 50' --guest bob",
        "explore --to http://localhost:9990 --project lab --catalog notes.json --only note-add",
    ),
)
@click.option("--to", required=True, metavar="URL", help="The Brain to test.")
@click.option("--project", required=True, metavar="NAME", help="Create the sessions in it.")
@dialing.one_login
@click.option(
    "--guest",
    metavar="NAME",
    help="A second user, for shared sessions. The password is in VANCE_GUEST_PASSWORD.",
)
@options.profile
@click.option(
    "--prompt",
    "prompts",
    multiple=True,
    metavar="TEXT",
    help="Also test during the turns of this prompt, which cost model calls. May be repeated.",
)
@click.option(
    "--only",
    multiple=True,
    metavar="TYPE",
    help="Test only this type, or `envelope`. May be repeated.",
)
@playing.allow_writes
@options.seconds("--budget", "Search for so long at most. Default: 120.")
@click.option("--seed", type=int, metavar="N", help="For the order and the random values.")
@click.option(
    "--jobs",
    type=click.IntRange(1, 16),
    default=4,
    show_default=True,
    metavar="N",
    help="Runs at a time.",
)
@click.option(
    "--baseline",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Fail only on bugs that this JSON report lacks. It is written if it does not exist.",
)
@options.output_format("text", "json", "junit")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write a recording of each bug here.",
)
def command(output: str, out: Path | None, baseline: Path | None, **given: Any) -> None:
    """Send a Brain generated requests, and report each bug that they show.

    It works in sessions of its own, and closes them. Each bug is confirmed and shrunk. The exit
    status is 1 for a bug, and 2 if nothing could be tested or the Brain went away.
    """
    import asyncio

    from vance_inspect.cli import explore_report
    from vance_inspect.explore.baseline import Baseline, read_baseline
    from vance_inspect.explore.payloads import Known
    from vance_inspect.explore.recordings import Recordings
    from vance_inspect.explore.search import Search, SearchSettings
    from vance_inspect.recording.writer import OutputFile, output_folder, whole_file

    click.get_current_context().meta["status"] = 2  # If the reader of stdout leaves.
    if not all(text.strip() for text in (given["project"], *given["prompts"])):
        raise click.UsageError("--project and --prompt cannot be blank")
    known = Known(given["project"], given["prompts"], given["allow_writes"])
    seed = random.randrange(10_000) if given["seed"] is None else given["seed"]
    settings = SearchSettings(
        given["profile"], given["only"], given["budget"] or 120, seed, given["jobs"]
    )
    to_write = baseline if baseline and not baseline.exists() else None
    if to_write:
        OutputFile(to_write).close()
    known_bugs = read_baseline(baseline) if baseline and not to_write else Baseline()
    with output_folder(out), playing.logins(given, _credentials(given)) as logins:
        search = Search(logins, known, settings, known_bugs, Recordings(out).write)
        interrupted, error = False, None
        try:
            interrupted = asyncio.run(_watched(search))
        except Exception as failure:  # Whatever it is, the bugs so far are reported.
            error = explain(failure)
    result = explore_report.Result(search, error, interrupted)
    if to_write and not result.error:
        with whole_file(to_write, mode=0o666) as file:
            file.write(explore_report.as_json(result).encode())
        click.echo(f"Wrote the baseline {to_write}.", err=True)
    click.get_current_context().meta["status"] = result.status
    explore_report.show(result, output)
    raise SystemExit(result.status)


def _credentials(given: dict[str, Any]) -> "Credentials":
    from vance_inspect.client.login import Login
    from vance_inspect.explore.builder import GUEST

    own, name = dialing.credential(given), given["guest"]
    if name is None:
        return {None: own}
    if isinstance(own, Login) and own.name == name:
        raise click.UsageError("--guest must be another user than --user")
    if not (password := os.environ.get("VANCE_GUEST_PASSWORD")):
        raise InspectError("no password for the guest: set VANCE_GUEST_PASSWORD")
    return {None: own, GUEST: Login(name, password)}


async def _watched(search: "Search") -> bool:
    """Run it, and show its progress. Returns whether it was interrupted."""
    import asyncio

    from vance_inspect.cli.explore_report import show_progress
    from vance_inspect.signals import until_stopped

    progress = asyncio.create_task(show_progress(search))
    try:
        return await until_stopped(search.run()) == "signal"
    finally:
        progress.cancel()
        await asyncio.wait([progress])
