"""Options that several commands share."""

import math
from collections.abc import Callable
from functools import reduce
from typing import TYPE_CHECKING, Any, TypeVar

import click

from vance_inspect.addresses import is_loopback

if TYPE_CHECKING:
    from vance_inspect.inspection.filter import Filter

F = TypeVar("F", bound=Callable[..., Any])

FILE = click.Path(allow_dash=True, readable=False)
"""Completes as a path; the reader says what is wrong with it."""


def example(*commands: str) -> str:
    """An epilog for `--help`."""
    heading = "Examples" if len(commands) > 1 else "Example"
    return f"\b\n{heading}:\n" + "\n".join(f"  vance-inspect {command}" for command in commands)


def group(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    """Several options as one decorator. `--help` lists them in this order."""
    return lambda command: reduce(lambda f, decorate: decorate(f), reversed(decorators), command)


def complete_rule(_: click.Context, __: click.Parameter, typed: str) -> list[str]:
    from vance_inspect.inspection.rulebook import RULES

    return [name for name in RULES if name.startswith(typed)]


def parse_rules(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> frozenset[str]:
    if not given:
        return frozenset()
    from vance_inspect.inspection.rulebook import rule_names

    return rule_names(given)


def parse_filter(_: click.Context, __: click.Parameter, text: str | None) -> "Filter | None":
    if text is None:
        return None
    from vance_inspect.inspection import filter

    return filter.parse_filter(text)


def filter_option(flag: str, name: str, help: str) -> Callable[[F], F]:
    """Gives `name` as a parsed filter, or None."""
    return click.option(flag, name, metavar="EXPR", callback=parse_filter, help=help)


def finite(_: click.Context, __: click.Parameter, number: float | None) -> float | None:
    if number is not None and not math.isfinite(number):
        raise click.BadParameter(f"{number} is not a finite number")
    return number


def seconds(flag: str, help: str, default: float | None = None) -> Callable[[F], F]:
    return click.option(
        flag,
        type=click.FloatRange(0, min_open=True),
        default=default,
        show_default=True,
        callback=finite,
        metavar="SECONDS",
        help=help,
    )


def ids(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> list[int | None]:
    """For an option that takes ID|all; None stands for all."""
    for text in given:
        if text != "all" and not (text.isdecimal() and len(text) < 16):
            raise click.BadParameter(f"{text!r} is neither an id nor 'all'")
    return [None if text == "all" else int(text) for text in given]


def _address(_: click.Context, __: click.Parameter, text: str) -> tuple[str, int]:
    host, _colon, port = text.rpartition(":")
    if not port.isdecimal() or len(port) > 5 or int(port) > 65535:
        raise click.BadParameter(f"{text!r} is neither HOST:PORT nor PORT")
    return host.strip("[]") or "127.0.0.1", int(port)


def listen(default: str) -> Callable[[F], F]:
    """Gives `listen` as (host, port). Pass it through `check_listen`."""
    return click.option(
        "--listen",
        default=default,
        show_default=True,
        metavar="HOST:PORT",
        callback=_address,
        help="Where clients connect. Port 0 picks a free one.",
    )


def check_listen(host: str, allow_remote: bool) -> None:
    if is_loopback(host):
        return
    if not allow_remote:
        raise click.UsageError(f"{host} is not loopback; pass --allow-remote to listen there")
    click.echo(
        f"vance-inspect: warning: listening beyond loopback, on {host}. Anyone who can reach this "
        "port can use it, and tokens cross the network in plain text.",
        err=True,
    )


def output_format(*names: str) -> Callable[[F], F]:
    """Gives `output`; the first name is the default."""
    choice = click.Choice(names, case_sensitive=False)
    return click.option(
        "--format",
        "output",
        type=choice,
        default=names[0],
        show_default=True,
        help="How to write the result.",
    )


ignore = click.option(
    "--ignore",
    multiple=True,
    metavar="RULE",
    callback=parse_rules,
    shell_complete=complete_rule,
    help="Leave out this rule's findings. May be repeated.",
)
filter_ = filter_option(
    "--filter", "filter_", "Only events that match, such as 'type:chat-* and from:brain'."
)
connections = click.option(
    "--connection",
    "connections",
    type=click.IntRange(min=1),
    multiple=True,
    metavar="N",
    help="Only this connection of the file. May be repeated.",
)
profile = click.option(
    "--profile",
    default="foot",
    show_default=True,
    metavar="NAME",
    help="The kind of client to connect as.",
)
force = click.option("--force", is_flag=True, help="Overwrite the output file if it exists.")
record = click.option(
    "--record", type=click.Path(), metavar="FILE", help="Write the traffic to this file."
)
redact = click.option(
    "--redact",
    multiple=True,
    metavar="REGEX",
    help="Also replace what matches with REDACTED. May be repeated.",
)
keep_body = click.option(
    "--keep-body",
    multiple=True,
    metavar="GLOB",
    help="Also keep the values in the REST bodies of this route, such as '/brain/*/reports/*'. "
    "May be repeated.",
)
webhook = click.option(
    "--webhook",
    multiple=True,
    metavar="PATH",
    help="Keep the JSON that is posted to this path, and validate the blocks in it. "
    "May be repeated.",
)
allow_remote = click.option("--allow-remote", is_flag=True, help="Allow listening beyond loopback.")
headless = click.option(
    "--headless", is_flag=True, help="Print a line for each event. The default without a terminal."
)
drift = click.option(
    "--drift", is_flag=True, help="Print each drift and its notes, and not one line for all."
)
running_proxy = click.option(
    "--control",
    type=click.Path(),
    metavar="PATH",
    envvar="VANCE_INSPECT_CONTROL",
    help="The proxy's control socket, if it is not to be found in the usual place.",
)
fail_on = click.option(
    "--fail-on",
    type=click.Choice(["error", "warning", "drift", "note"], case_sensitive=False),
    default="warning",
    show_default=True,
    help="Exit with 1 on a finding of this level or above.",
)
