from typing import Any

import click

from vance_inspect.cli import options, playing
from vance_inspect.cli.diff import comparison_options, conclude


@click.command(
    epilog=options.example(
        "replay bug.jsonl --to http://localhost:9990 --user ada",
        "replay bug.har --to https://dev.example --user ada --map shop=lab",
    )
)
@click.argument("file", type=options.FILE)
@playing.replay_options
@comparison_options
def command(file: str, output: str, **given: Any) -> None:
    """Play the client's side of a recording against a Brain, and compare the two runs.

    The Brain really does what is asked: it runs turns, in sessions of its own that
    are closed in the end. Tool calls get their
    recorded results; nothing is executed here. Exit status: 0 same behaviour, 1 it differs.
    """
    from vance_inspect.recording.sources import read_events
    from vance_inspect.replay.run import replay

    with (
        playing.logins(given) as logins,
        playing.recorder(file, given) as record,
        playing.status_line() as show,
    ):
        comparison = playing.complete(
            replay(
                read_events(file, keep_bodies=given["keep_body"]),
                logins,
                playing.options_of(given),
                on_entry=record,
                on_progress=lambda progress: show(str(progress), progress.waiting),
            )
        )
    conclude(comparison, output, ("recorded", "live"), a=file, b=logins.target.base)
