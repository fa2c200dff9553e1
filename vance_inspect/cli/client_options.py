"""The options that `send` and `connect` share, and the client that they describe."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

from vance_inspect.cli import dialing, options

if TYPE_CHECKING:
    from vance_inspect.client.caller import Caller


client_options = options.group(
    dialing.one_login,
    click.option("--project", metavar="NAME", help="Create a session in it, and bind that."),
    click.option("--session", metavar="ID", help="Bind this session."),
    click.option(
        "--takeover", is_flag=True, help="Take --session from your other connection to it."
    ),
    options.profile,
    options.record,
    options.force,
    options.ignore,
    options.redact,
)
"""For `caller_of`, and for `Caller.open`."""


def caller_of(url: str, given: Mapping[str, Any], timeout: float | None = None) -> "Caller":
    """It creates the recording, so close its log."""
    from vance_inspect.client.caller import Caller
    from vance_inspect.client.log import TrafficLog
    from vance_inspect.client.login import Logins

    if given["project"] is not None and given["session"] is not None:
        raise click.UsageError("give --project for a new session, or --session, but not both")
    if given["takeover"] and given["session"] is None:
        raise click.UsageError("--takeover needs --session")
    logins = Logins(dialing.target(url, given), {None: dialing.credential(given)})
    log = TrafficLog(
        given["record"], **{name: given[name] for name in ("force", "ignore", "redact")}
    )
    return Caller(logins, log, profile=given["profile"], timeout=timeout)
