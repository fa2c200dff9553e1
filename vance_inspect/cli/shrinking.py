"""`reproduce --shrink`: its notice, its progress, and the file that always holds the best run."""

import os
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import click

from vance_inspect.cli import playing
from vance_inspect.cli.verdicts import Shrunk
from vance_inspect.client.login import Logins
from vance_inspect.errors import InspectError
from vance_inspect.protocol.text import count, duration, visible
from vance_inspect.recording.format import HEADER, to_line
from vance_inspect.recording.sources import read_events
from vance_inspect.recording.writer import OutputFile, whole_file
from vance_inspect.replay.reproduce.attempt import Attempt
from vance_inspect.replay.reproduce.run import undecided
from vance_inspect.replay.reproduce.selector import BugSelector
from vance_inspect.replay.reproduce.shrinking import Shrinker
from vance_inspect.replay.reproduce.steps import steps_of
from vance_inspect.replay.reproduce.verdict import Reproduction


def shrink(
    path: str,
    logins: Logins,
    selector: BugSelector,
    jobs: int,
    budget: float,
    given: Mapping[str, Any],
) -> tuple[Reproduction, Shrunk | None]:
    out, began = given["shrink"], time.monotonic()
    options = replace(playing.options_of(given), delete_sessions=True)
    _check_writable(out, path, force=given["force"])
    click.echo(
        f"Shrinking replays {visible(path)} many times, up to {jobs} at a time, for up to "
        f"{duration(1000 * budget)}. Each run may cost model calls. Ctrl-C keeps the best so far.",
        err=True,
    )
    with playing.status_line() as show:

        def keep(run: Attempt) -> None:
            _replace(out, run)
            steps = count(len(steps_of(run, selector.expect)), "step")
            status(f"reproduced with {steps}; kept in {visible(out)}", False)

        def status(text: str, fleeting: bool) -> None:
            show(f"[{time.monotonic() - began:.0f} s] {text}", fleeting)

        search = Shrinker(path, options, selector, jobs, keep, status)
        try:
            events = read_events(path, keep_bodies=given["keep_body"])
            playing.complete(search.run(events, logins, budget))
        except KeyboardInterrupt:
            if search.best is None:
                raise
            search.stopped = "it was interrupted"
        except InspectError as error:
            return undecided(path, error), None
    if search.best is None:
        click.echo(f"Nothing to shrink: {visible(out)} was not written.", err=True)
        return search.outcome, None
    steps = steps_of(search.best, selector.expect)
    return search.outcome, Shrunk(out, steps, search.runs, time.monotonic() - began, search.stopped)


def _check_writable(out: str, source: str, *, force: bool) -> None:
    """Now, rather than after minutes of runs."""
    playing.refuse_to_overwrite("--shrink", out, source)
    if os.path.exists(out) and not os.path.isfile(out):
        raise InspectError(f"cannot write {out}: it is no plain file")
    OutputFile(out, force=force).close()


def _replace(out: str, run: Attempt) -> None:
    """At once, so that an interrupt leaves a whole recording."""
    with whole_file(out, force=True) as file:
        file.write(HEADER)
        file.writelines(map(to_line, run.events))
