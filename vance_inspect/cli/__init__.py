"""The command line: a file per command, each with a click `command` and no heavy import on top."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

import click

from vance_inspect.cli.catalog_option import with_catalog
from vance_inspect.cli.streams import StdoutClosedError, guard_streams
from vance_inspect.errors import explain

COMMANDS = (
    "demo",
    "proxy",
    "run",
    "view",
    "show",
    "check",
    "turns",
    "rules",
    "catalog",
    "learn",
    "inject",
    "held",
    "fault",
    "send",
    "connect",
    "replay",
    "reproduce",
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
        return with_catalog(command)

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
