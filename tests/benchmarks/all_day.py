"""How the commands that take a whole recording grow with it."""

import contextlib
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tests.benchmarks import routes
from tests.benchmarks.cost import cost
from tests.benchmarks.recordings import KINDS, folder, recording, turns
from tests.benchmarks.results import at_most
from tests.support.command import COMMAND

SIZES = 20_000, 200_000


def all_day():
    files = [recording(size) for size in SIZES]
    yield from _diff("turns", files)
    har = partial(cost, COMMAND, "export", "--force", "--output", f"{folder().name}/out.har")
    less, more = (har(file).mib for file in files)
    detail = f"{less:.0f} to {more:.0f} MiB"
    yield at_most("HAR export of 10 times the turns: memory", more - less, 20, "MiB more", detail)
    served, replayed = zip(*map(_replay_against_serve, files), strict=True)
    yield _memory("`serve`", "turns", served)
    yield _time("`replay`", "turns", *(each.cpu_seconds for each in replayed))
    yield _memory("`replay`", "turns", [each.mib for each in replayed], runs=2)


def all_day_kinds():
    for name, kind in KINDS.items():
        if kind is not turns:
            files = [recording(size, kind) for size in SIZES]
            yield from _diff(name, files)
            with ThreadPoolExecutor() as pool:
                yield _memory("`serve`", name, list(pool.map(_serve, files)))


def _diff(kind, files):
    small, large = (cost(COMMAND, "diff", file, file) for file in files)
    yield _time("`diff`", kind, small.cpu_seconds, large.cpu_seconds)
    yield _memory("`diff`", kind, [small.mib, large.mib], runs=2)


@contextlib.contextmanager
def _serving(file):
    command = [COMMAND, "serve", file, "--listen", "127.0.0.1:0", "--speed", "0", "--allow-tools"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stderr.readline().removeprefix("listening on ").strip()
        finally:
            process.terminate()


def _serve(file):
    with _serving(file) as (process, _):
        return routes.peak_mib(process)


def _replay_against_serve(file):
    with _serving(file) as (process, address):
        replay = (COMMAND, "replay", file, "--to", f"http://{address}", "--user", "ada")
        replayed = cost(*replay, "--speed", "0", env=os.environ | {"VANCE_PASSWORD": "any"})
        return routes.peak_mib(process), replayed


def _time(command, kind, less, more):
    work = f"{command} of 10 times the {kind}: CPU time"
    return at_most(work, more / less, 11, "× as long", f"{less:.1f} s to {more:.1f} s")


def _memory(command, kind, peaks, runs=1):
    """`diff` and `replay` hold the events of two runs."""
    less, more = peaks
    each = (more - less) * 2**20 / (runs * (SIZES[1] - SIZES[0]))
    detail = f"{less:.0f} to {more:.0f} MiB"
    return at_most(f"{command} of {kind}: memory", each, 500, "bytes an event", detail)
