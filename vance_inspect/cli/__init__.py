"""The command line: a file per command, each with a click `command` and no heavy import on top."""

import io
import logging
import os
import sys
from importlib import import_module

import click

from vance_inspect.errors import InspectError, cause

COMMANDS = (
    "demo",
    "proxy",
    "view",
    "show",
    "check",
    "rules",
    "inject",
    "held",
    "replay",
    "serve",
    "diff",
    "export",
    "addon",
    "completion",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"{__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> object:
        # Click would exit with 1 on these, which here means that something was found.
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except BrokenPipeError:
            _give_up_stdout()
            ctx.exit(ctx.meta.get("status", 0))
        except KeyboardInterrupt:
            ctx.exit(130)
        except InspectError as error:
            click.echo(f"vance-inspect: {error}", err=True)
            ctx.exit(2)
        except OSError as error:
            _give_up_stdout()
            click.echo(f"vance-inspect: {error.filename or 'I/O error'}: {cause(error)}", err=True)
            ctx.exit(2)


def _give_up_stdout() -> None:
    """Keep Python from flushing it once more, and failing again, at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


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
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("vance-inspect: warning: %(message)s"))
    logging.getLogger("vance_inspect").handlers = [handler]
