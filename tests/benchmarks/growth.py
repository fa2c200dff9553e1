"""How the commands that read a whole recording grow when it has ten times the events."""

import contextlib
import os
import subprocess

from tests.benchmarks import routes
from tests.benchmarks.cost import Cost, cost
from tests.benchmarks.recordings import KINDS, folder, recording, turns
from tests.benchmarks.results import at_most, under
from tests.support.command import COMMAND

TURN_EVENTS = 10_000, 100_000
OTHER_EVENTS = 4000, 40_000
"""Fewer, since most events of a turn are chunks, which cost far less than any other."""


def flat():
    commands = {"`check`": ["check"]}
    for suffix in (".jsonl", ".har", ".md"):
        commands[f"`{suffix}`"] = ["export", "--force", "-o", f"{folder().name}/out{suffix}"]
    growth = {}
    for name, command in commands.items():
        less, more = (cost(COMMAND, *command, recording(size)).mib for size in TURN_EVENTS)
        growth[name] = more - less
    detail = "; ".join(f"{name} {mib:.1f}" for name, mib in growth.items())
    work = "`check` and `export` of 10 times the events: memory"
    yield at_most(work, max(growth.values()), 10, "MiB more", detail)


def linear():
    times, memories = {}, {}
    for command, kind, (small, large), added_events in _measurements():
        times.setdefault(command, {})[kind] = large.cpu_seconds / small.cpu_seconds
        memories.setdefault(command, {})[kind] = (large.mib - small.mib) * 2**20 / added_events
    commands = "`diff`, `serve` and `replay`"
    highest, detail = _worst(times, ".1f")
    yield at_most(f"{commands} of 10 times the events: time", highest, 11, "× as long", detail)
    highest, detail = _worst(memories, ".0f")
    yield under(f"{commands}: memory", highest, 500, "bytes an event", detail)


def _measurements():
    """The command, the kind of recording, the two costs, and how many more events it holds."""
    for name, kind in KINDS.items():
        less, more = TURN_EVENTS if kind is turns else OTHER_EVENTS
        files, added = [recording(less, kind), recording(more, kind)], more - less
        # `diff` and `replay` hold the events of two runs.
        yield "diff", name, [cost(COMMAND, "diff", file, file) for file in files], 2 * added
        if kind is turns:
            served, replayed = zip(*map(_replay_against_serve, files), strict=True)
            yield "serve", name, served, added
            yield "replay", name, replayed, 2 * added
        else:
            yield "serve", name, list(map(_open_with_serve, files)), added


def _worst(figures, form):
    """The highest figure of all, and each command's highest with its kind of recording."""
    worst = {
        command: max(kinds.items(), key=lambda pair: pair[1]) for command, kinds in figures.items()
    }
    parts = (f"`{command}` {figure:{form}} ({kind})" for command, (kind, figure) in worst.items())
    return max(figure for _, figure in worst.values()), "; ".join(parts)


@contextlib.contextmanager
def _serving(file):
    command = [COMMAND, "serve", file, "--listen", "127.0.0.1:0", "--speed", "0", "--allow-tools"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stderr.readline().removeprefix("listening on ").strip()
        finally:
            process.terminate()


def _cost_so_far(process):
    return Cost(routes.cpu_seconds(process), routes.peak_mib(process))


def _open_with_serve(file):
    with _serving(file) as (process, _):
        return _cost_so_far(process)


def _replay_against_serve(file):
    with _serving(file) as (process, address):
        replay = (COMMAND, "replay", file, "--to", f"http://{address}", "--user", "ada")
        replayed = cost(*replay, "--speed", "0", env=os.environ | {"VANCE_PASSWORD": "any"})
        return _cost_so_far(process), replayed
