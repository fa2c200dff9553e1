"""The public Python API."""

import asyncio
import os
from collections.abc import Callable, Coroutine, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace
from pathlib import Path
from typing import Any

from vance_inspect.client.brain import Brain, Message
from vance_inspect.client.caller import DEFAULT_PROFILE, Caller
from vance_inspect.client.gateway import Gateway
from vance_inspect.client.log import TrafficLog
from vance_inspect.client.login import Login, Logins
from vance_inspect.client.target import Target
from vance_inspect.errors import InspectError
from vance_inspect.inspection.findings import Finding
from vance_inspect.inspection.limits import using_deadlines
from vance_inspect.inspection.rulebook import rule_names
from vance_inspect.protocol.catalog import using
from vance_inspect.protocol.catalog_file import Paths, load_catalog
from vance_inspect.recording.sources import read_events
from vance_inspect.replay.reproduce.verdict import Reproduction
from vance_inspect.report.checking import check, several
from vance_inspect.report.findings import Report

__all__ = [
    "Brain",
    "Finding",
    "InspectError",
    "Message",
    "Report",
    "Reproduction",
    "check",
    "connect",
    "reproduce",
]


def connect(
    url: str,
    *,
    token: str | None = None,
    user: str | None = None,
    password: str | None = None,
    tenant: str | None = None,
    project: str | None = None,
    session: str | None = None,
    takeover: bool = False,
    profile: str = DEFAULT_PROFILE,
    tools: Mapping[str, Callable[[dict[str, Any]], Mapping[str, Any]]] | None = None,
    timeout: float | None = None,
    record: str | Path | None = None,
    force: bool = False,
    ignore: Iterable[str] = (),
    redact: Iterable[str] = (),
    catalog: Paths | None = None,
    deadlines: Mapping[str, float] | None = None,
    headers: Mapping[str, str] | None = None,
    upstream_proxy: str | None = None,
    client_cert: str | Path | None = None,
    ca_cert: str | Path | None = None,
    insecure: bool = False,
    allow_plaintext: bool = False,
) -> Brain:
    """Log in, connect to the Brain at `url`, and bind if `project` or `session` is given.

    The arguments mean what the options of `vance-inspect send` do, with the same defaults from the
    environment. `tools` are registered after each bind. Each is called in a thread with the call's
    parameters, and returns the result or raises; a call of any other tool gets an error.
    Raises InspectError if the Brain cannot be reached, or refuses the login, upgrade or bind.
    """
    if project is not None and session is not None:
        raise InspectError("give a project for a new session, or a session, but not both")
    gateway = _gateway(headers, upstream_proxy, client_cert, ca_cert, insecure)
    target = Target(url, tenant, gateway, allow_plaintext)
    logins = Logins(target, {None: _credential(token, user, password)})
    types = load_catalog(catalog)
    ignored = rule_names(several(ignore))
    with using(types), using_deadlines(deadlines):
        log = TrafficLog(record, force=force, ignore=ignored, redact=several(redact))
    caller = Caller(logins, log, profile=profile, timeout=timeout, tools=tools)
    brain = Brain(caller, types)
    try:
        brain._run(caller.open(project, session, takeover))
    except BaseException:
        brain.close()
        raise
    return brain


def reproduce(
    path: str | Path,
    to: str,
    *,
    token: str | None = None,
    user: str | None = None,
    password: str | None = None,
    tenant: str | None = None,
    rule: Iterable[str] = (),
    event: int | None = None,
    expect: str | None = None,
    tries: int = 1,
    rest: bool = False,
    in_place: bool = False,
    allow_writes: bool = False,
    keep_sessions: bool = False,
    map: Mapping[str, str] | None = None,
    speed: float | None = None,
    timeout: float = 60,
    catalog: Paths | None = None,
    deadlines: Mapping[str, float] | None = None,
    headers: Mapping[str, str] | None = None,
    upstream_proxy: str | None = None,
    client_cert: str | Path | None = None,
    ca_cert: str | Path | None = None,
    insecure: bool = False,
    allow_plaintext: bool = False,
) -> Reproduction:
    """Replay a recording against the Brain at `to`, and say whether its bug is still there.

    The arguments mean what the options of `vance-inspect reproduce` do, with the same defaults from
    the environment. A Brain that cannot be reached, or refuses the login, gives `undecided`.
    Raises InspectError if the file cannot be read or an argument is wrong.
    """
    # `check` should not wait for all of replay to load.
    from vance_inspect.inspection.filter import parse_filter
    from vance_inspect.replay.options import Options
    from vance_inspect.replay.reproduce import run
    from vance_inspect.replay.reproduce.selector import BugSelector

    if not (timeout > 0 and (speed is None or speed >= 0)):
        raise InspectError("the timeout must be above 0, and the speed not below it")
    gateway = _gateway(headers, upstream_proxy, client_cert, ca_cert, insecure)
    target = Target(to, tenant, gateway, allow_plaintext)
    logins = Logins(target, {None: _credential(token, user, password)})
    options = Options(
        speed,
        timeout,
        names=map or {},
        rest=rest,
        in_place=in_place,
        allow_writes=allow_writes,
        keep_sessions=keep_sessions,
        tries=tries,
    )
    with using(load_catalog(catalog)), using_deadlines(deadlines):
        symptom = None if expect is None else parse_filter(expect)
        selector = BugSelector(rule_names(several(rule)), event, symptom)
        result = _complete(run.reproduce(str(path), read_events(path), logins, options, selector))
    return replace(result, sessions=sorted(logins.open_sessions))


def _complete(work: Coroutine[Any, Any, Reproduction]) -> Reproduction:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:  # As in a notebook or an async test, whose loop cannot be entered again.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(copy_context().run, lambda: asyncio.run(work)).result()
    return asyncio.run(work)


def _gateway(
    headers: Mapping[str, str] | None,
    upstream_proxy: str | None,
    client_cert: str | Path | None,
    ca_cert: str | Path | None,
    insecure: bool,
) -> Gateway:
    lines = [f"{name}: {value}" for name, value in (headers or {}).items()]
    own, trusted = (os.fspath(file) if file else None for file in (client_cert, ca_cert))
    return Gateway.of(lines, upstream_proxy, own, trusted, insecure)


def _credential(token: str | None, user: str | None, password: str | None) -> str | Login:
    if token and user:
        raise InspectError("give a token or a user, but not both")
    if user:
        if not (password := password or os.environ.get("VANCE_PASSWORD")):
            raise InspectError(f"no password for {user}: give one, or set VANCE_PASSWORD")
        return Login(user, password)
    if not (token := token or os.environ.get("VANCE_TOKEN")):
        raise InspectError("no credentials; give a token (or VANCE_TOKEN), or a user")
    return token.strip().removeprefix("Bearer ")
