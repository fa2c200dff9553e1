"""A flag for each fault, shared by `proxy`, `run` and `fault`."""

from typing import Any

import click

from vance_inspect.cli.options import F
from vance_inspect.proxy.faults.fault import ACTIONS, Fault


def fault_options(command: F) -> F:
    for name, action in reversed(ACTIONS.items()):
        metavar = f"{action.argument} FILTER" if action.argument else "FILTER"
        command = click.option(
            f"--{name}",
            multiple=True,
            nargs=2 if action.argument else 1,
            metavar=metavar,
            callback=_no_flag_as_filter,
            help=action.does,
        )(command)
    return command


def take_faults(given: dict[str, Any]) -> list[Fault]:
    """Take the flags out of a command's arguments."""
    return [
        Fault(name, value[1], value[0]) if action.argument else Fault(name, value)
        for name, action in ACTIONS.items()
        for value in given.pop(name, ())
    ]


def _no_flag_as_filter(_: click.Context, option: click.Parameter, given: Any) -> Any:
    """With a value left out, click takes the next flag for it, which would be a word to search."""
    for value in given:
        if (value if isinstance(value, str) else value[-1]).startswith("--"):
            raise click.BadParameter(f"it takes {option.metavar}, and a value is missing")
    return given
