"""The options that `proxy`, `run` and `drill` share, and the settings that they make."""

import os
import shutil
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from vance_inspect.cli import dialing, options
from vance_inspect.cli.fault_options import fault_options, take_faults
from vance_inspect.errors import InspectError

if TYPE_CHECKING:
    from vance_inspect.proxy.settings import Settings

_rewrite_host = click.option(
    "--rewrite-host",
    is_flag=True,
    help="Name the Brain in the Host header, for one behind a virtual host.",
)
_jwt_key = click.option(
    "--jwt-key",
    type=click.Path(),
    metavar="FILE",
    help="Verify token signatures with this PEM key or shared secret.",
)
_control = click.option(
    "--control",
    type=click.Path(),
    metavar="PATH",
    help="Put the control socket here, and not in the usual place.",
)


def _runnable(_: click.Context, __: click.Parameter, argv: tuple[str, ...]) -> tuple[str, ...]:
    if argv and shutil.which(argv[0]) is None:
        problem = "it is not executable" if os.path.exists(argv[0]) else "no such command"
        raise InspectError(f"cannot run {argv[0]!r}: {problem}")
    return argv


brain_and_command = options.group(
    click.argument(
        "argv",
        metavar="-- COMMAND...",
        nargs=-1,
        required=True,
        type=click.UNPROCESSED,
        callback=_runnable,
    ),
    click.option(
        "--to",
        default="http://localhost:9990",
        show_default=True,
        metavar="URL",
        help="The Brain.",
    ),
)
"""Gives `to` and `argv`."""


def relay_options(listen: str) -> Callable[[dialing.Command], dialing.Command]:
    """Those that several proxies of one command can share. Pass them to `settings_of`."""
    return options.group(
        options.listen(listen),
        options.allow_remote,
        dialing.tls,
        options.force,
        options.ignore,
        options.redact,
        options.keep_body,
        options.webhook,
        dialing.gateway,
        _rewrite_host,
        _jwt_key,
    )


def proxy_options(listen: str) -> Callable[[dialing.Command], dialing.Command]:
    """All options of a single proxy. Pass them to `settings_of`."""
    return options.group(options.record, relay_options(listen), fault_options, _control)


def settings_of(brain_url: str, given: dict[str, Any]) -> "Settings":
    from vance_inspect.proxy.settings import Settings, parse_brain

    host, port = given.pop("listen")
    options.check_listen(host, given["allow_remote"])
    if faults := take_faults(given):
        from vance_inspect.proxy.faults.table import CompiledFault

        for fault in faults:
            CompiledFault.of(fault)
    given |= {name: list(given[name]) for name in ("ignore", "redact", "keep_body", "webhook")}
    return Settings(str(parse_brain(brain_url)), host, port, faults=faults, **given)
