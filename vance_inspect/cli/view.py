import os
import sys
from contextlib import suppress

import click

from vance_inspect.cli import options
from vance_inspect.cli.output import has_terminal
from vance_inspect.errors import InspectError


@click.command(epilog=options.example("view bug.jsonl", "view --follow running.jsonl"))
@click.argument("file", type=options.FILE)
@click.option("--follow", is_flag=True, help="Keep reading a recording that is being written.")
@options.ignore
@options.webhook
def command(file: str, follow: bool, ignore: frozenset[str], webhook: tuple[str, ...]) -> None:
    """Open a recording, HAR or flow file in the terminal UI.

    FILE may be - for stdin. It is never modified.
    """
    from vance_inspect.tui.loader import Loader

    if file == "-" and sys.stdin.isatty():
        raise InspectError("- reads stdin, but nothing is piped into it")
    with Loader(file, follow=follow, ignore=ignore, webhooks=webhook) as loader:
        if file == "-":
            _take_keys_from_terminal()
        if not has_terminal():
            loader.listen(2)
            raise InspectError(loader.error or "view needs a terminal; `show` prints the events")
        # Only now, so that the file is read while Textual is imported.
        from vance_inspect.tui.launch import run_file

        run_file(loader)


def _take_keys_from_terminal() -> None:
    """The loader has inherited the pipe."""
    with suppress(OSError), open("/dev/tty", "rb") as terminal:
        os.dup2(terminal.fileno(), 0)
