"""The command line: a file per command, each with a click `command` and no heavy import on top."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

import click

from vance_inspect.cli.brain_options import with_brain_options
from vance_inspect.cli.help import write_sections
from vance_inspect.cli.streams import StdoutClosedError, guard_streams
from vance_inspect.errors import explain

_JOBS = {
    "Watch live traffic": ("demo", "proxy", "inject", "fault", "held"),
    "Read a recording": ("view", "show", "check", "turns", "diff", "export"),
    "Test a client": ("run", "drill", "serve"),
    "Test a Brain": ("send", "connect", "replay", "reproduce", "explore"),
    "Look up and set up": ("rules", "catalog", "learn", "addon", "completion"),
}
COMMANDS = tuple(name for names in _JOBS.values() for name in names)


def _load(name: str) -> click.Command:
    command: click.Command = import_module(f"{__name__}.{name}").command
    command.short_help = command.get_short_help_str(limit=200)  # The whole first sentence.
    return command


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return with_brain_options(_load(cmd_name), cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        rows = {
            job: [(name.ljust(width), _load(name).get_short_help_str()) for name in names]
            for job, names in _JOBS.items()
        }
        write_sections(formatter, rows)

    def main(self, *args: Any, **options: Any) -> Any:
        guard_streams()
        with _exit_status({}):
            return super().main(*args, **options)

    def invoke(self, ctx: click.Context) -> object:
        with _exit_status(ctx.meta):
            return super().invoke(ctx)


@contextmanager
def _exit_status(meta: dict[str, Any]) -> Iterator[None]:
    """Python and click would exit with 1 on these, which here means that something was found."""
    try:
        try:
            yield
        finally:
            with suppress(StdoutClosedError):
                sys.stdout.flush()
    except click.ClickException as error:
        error.exit_code = meta.get("trouble", error.exit_code)  # type: ignore[misc]
        raise
    except (click.exceptions.Exit, SystemExit):
        raise
    except StdoutClosedError:
        sys.exit(meta.get("status", 0))
    except (KeyboardInterrupt, click.Abort):
        sys.exit(130)
    except BaseException as error:
        click.echo(f"vance-inspect: {explain(error)}", err=True)
        sys.exit(meta.get("trouble", 2))


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="\b\nExample:\n  vance-inspect demo",
)
@click.version_option(package_name="vance-inspect", prog_name="vance-inspect")
def main() -> None:
    """A debugging proxy for the Vancetope WebSocket protocol.

    Exit status: 0 fine; 1 findings, differences or an error reply; 2 could not do the job.
    """
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("vance-inspect: warning: %(message)s"))
    logging.getLogger("vance_inspect").handlers = [handler]
