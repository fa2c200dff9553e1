"""How the commands that take a whole recording grow with it."""

import contextlib
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tests.benchmarks import routes
from tests.benchmarks.cost import cost, median_cost
from tests.benchmarks.recordings import KINDS, folder, recording, turns
from tests.benchmarks.results import at_most
from tests.support.command import COMMAND

SIZES = 20_000, 200_000


def all_day():
    files = [recording(size) for size in SIZES]
    yield from _diff("turns", files, rounds=3)
    har = partial(cost, COMMAND, "export", "--force", "--output", f"{folder().name}/out.har")
    yield _growth("HAR export", "turns", [har(file).mib for file in files])
    served, replayed = zip(*map(_replay_against_serve, files), strict=True)
    yield _growth("`serve`", "turns", served)
    yield _growth("`replay`", "turns", replayed)


def all_day_kinds():
    for name, kind in KINDS.items():
        if kind is not turns:
            files = [recording(size, kind) for size in SIZES]
            yield from _diff(name, files, rounds=1)
            with ThreadPoolExecutor() as pool:
                yield _growth("`serve`", name, list(pool.map(_serve, files)))


def _diff(kind, files, rounds):
    small, large = files
    times = [
        (cost(COMMAND, "check", large), cost(COMMAND, "diff", large, large)) for _ in range(rounds)
    ]
    check, diff = map(median_cost, zip(*times, strict=True))
    detail = f"{diff.seconds:.1f} s to {check.seconds:.1f}"
    detail += f"; in CPU time {diff.cpu_seconds / check.cpu_seconds:.1f} ×"
    yield at_most(f"`diff` of {kind}: time", diff.seconds / check.seconds, 3, "× `check`", detail)
    yield _growth("`diff`", kind, [cost(COMMAND, "diff", small, small).mib, diff.mib])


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
        return routes.peak_mib(process), replayed.mib


def _growth(command, kind, peaks):
    less, more = peaks
    work = f"{command} of 10 times the {kind}: memory"
    return at_most(work, more - less, 20, "MiB more", f"{less:.0f} to {more:.0f} MiB")
