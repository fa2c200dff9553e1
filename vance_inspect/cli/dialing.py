"""The options of the commands that dial a Brain, and of those that listen with TLS."""

import contextlib
import getpass
import os
import sys
from collections.abc import Callable, Mapping
from functools import cache, wraps
from typing import TYPE_CHECKING, Any

import click

from vance_inspect.cli.options import group
from vance_inspect.errors import InspectError

if TYPE_CHECKING:
    from vance_inspect.client.login import Credentials, Login
    from vance_inspect.client.target import Target

Command = Callable[..., Any]

_PEM = click.Path(readable=False)
"""`tls.read_key_file` checks it. click would quote a key that is given in place of a path."""


def gateway(command: Command) -> Command:
    """Gives `gateway`, a Gateway."""

    @wraps(command)
    def gathered(**given: Any) -> Any:
        from vance_inspect.client.gateway import Gateway

        names = ("headers", "upstream_proxy", "client_cert", "ca_cert", "insecure")
        chosen = Gateway.of(**{name: given.pop(name) for name in names})
        return command(gateway=chosen, **given)

    return group(
        click.option(
            "--header",
            "headers",
            multiple=True,
            metavar="'NAME: VALUE'",
            help="Add a gateway's header; it is never recorded. May be repeated. "
            "Also from VANCE_HEADER, one a line.",
        ),
        click.option(
            "--upstream-proxy",
            metavar="URL",
            help="Reach the Brain through this HTTP proxy. Default: VANCE_UPSTREAM_PROXY.",
        ),
        click.option(
            "--client-cert",
            type=_PEM,
            metavar="FILE",
            help="Show the gateway this PEM certificate, which has its key in the same file.",
        ),
        click.option(
            "--ca-cert",
            type=_PEM,
            metavar="FILE",
            help="Trust this PEM certificate for the Brain. Default: SSL_CERT_FILE.",
        ),
        click.option("--insecure", is_flag=True, help="Do not verify the Brain's certificate."),
    )(gathered)


def tls(command: Command) -> Command:
    """Gives `certificate`, a Certificate or None."""

    @wraps(command)
    def gathered(tls_cert: str | None, tls_key: str | None, **given: Any) -> Any:
        from vance_inspect.tls import Certificate

        if tls_key and not tls_cert:
            raise click.UsageError("--tls-key needs --tls-cert")
        certificate = Certificate(tls_cert, tls_key) if tls_cert else None
        if certificate:
            certificate.server_context()
        return command(certificate=certificate, **given)

    return group(
        click.option(
            "--tls-cert",
            type=_PEM,
            metavar="FILE",
            help="Listen on https and wss, with this PEM certificate.",
        ),
        click.option("--tls-key", type=_PEM, metavar="FILE", help="Its key, unless that is in it."),
    )(gathered)


def _login(whose: str, several: str, tenant: str) -> Callable[[Command], Command]:
    return group(
        click.option(
            "--token",
            "tokens",
            multiple=True,
            metavar=f"{whose}TOKEN",
            help=f"An access token. Default: VANCE_TOKEN.{several}",
        ),
        click.option(
            "--user",
            "users",
            multiple=True,
            metavar=f"{whose}NAME",
            help=f"Log in, with the password from VANCE_PASSWORD or a prompt.{several}",
        ),
        click.option("--tenant", metavar="NAME", help=f"Default: {tenant}."),
        gateway,
        click.option("--allow-plaintext", is_flag=True, help="Allow http or ws beyond loopback."),
    )


login = _login(
    "[RECORDED_USER=]", " Repeat it for several users.", "the URL's, the token's or the recorded"
)
"""For `target` and `credentials`: a login for each user of a recording."""
one_login = _login("", "", "the URL's or the token's")
"""For `target` and `credential`."""


def target(url: str, given: Mapping[str, Any]) -> "Target":
    from vance_inspect.client.target import Target

    return Target(url, given["tenant"], given["gateway"], given["allow_plaintext"])


def credentials(given: Mapping[str, Any]) -> "Credentials":
    from vance_inspect.client.login import Login

    tokens, users = given["tokens"], given["users"]
    if not (tokens or users) and (token := os.environ.get("VANCE_TOKEN")):
        return {None: token.strip().removeprefix("Bearer ")}
    pairs = [_split(text.strip()) for text in (*tokens, *users)]
    if len({recorded for recorded, _ in pairs}) < len(pairs):
        raise click.UsageError(
            "--token and --user name the same user twice; write RECORDED_USER=… for each of several"
        )
    found: dict[str | None, str | Login] = {
        recorded: token.removeprefix("Bearer ") for recorded, token in pairs[: len(tokens)]
    }
    password, logins = cache(_password), pairs[len(tokens) :]
    for recorded, name in logins:
        as_guest = name != logins[0][1] and os.environ.get("VANCE_GUEST_PASSWORD")
        found[recorded] = Login(name, as_guest or password(name))
    return found


def credential(given: Mapping[str, Any]) -> "str | Login":
    if len(given["tokens"] + given["users"]) > 1:
        raise click.UsageError("give one --token or one --user")
    if not (found := credentials(given)):
        raise InspectError("no credentials; give --token (or VANCE_TOKEN), or --user")
    return next(iter(found.values()))


def _split(text: str) -> tuple[str | None, str]:
    recorded, _, value = text.partition("=")
    return (recorded, value) if value.strip("=") else (None, text)  # Base64 may end with "=".


def _password(name: str) -> str:
    if password := os.environ.get("VANCE_PASSWORD"):
        return password
    if sys.stdin.isatty():
        with contextlib.suppress(EOFError):
            return getpass.getpass(f"Password for {name}: ")
    raise InspectError(f"no password for {name}: set VANCE_PASSWORD, or type it in a terminal")
