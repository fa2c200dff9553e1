"""`make bench`: prints a Markdown table, and exits with 1 if a target is missed. Linux only."""

import os
import platform
import sys
from importlib.metadata import version

from tests.benchmarks import credentials, growth, offline, relay, view

BENCHMARKS = {
    work.__name__: work
    for work in (
        relay.streaming,
        relay.round_trip,
        credentials.search,
        relay.memory,
        offline.check,
        growth.flat,
        growth.linear,
        view.view_start,
        view.view_keys,
    )
}


def main(names):
    if unknown := set(names) - BENCHMARKS.keys():
        sys.exit(f"there is no benchmark {', '.join(unknown)}; choose from {', '.join(BENCHMARKS)}")
    machine = f"{os.cpu_count()} cores, {platform.machine()}"
    print(f"Python {platform.python_version()}, mitmproxy {version('mitmproxy')}, {machine}\n")
    print("| Work | Result | Target | Measured |\n|---|---|---|---|", flush=True)
    missed = False
    for name in names or BENCHMARKS:
        for row in BENCHMARKS[name]():
            target = row.target if row.met else f"{row.target}: **missed**"
            print(f"| {row.work} | {row.result} | {target} | {row.detail} |", flush=True)
            missed |= not row.met
    sys.exit(missed)


if __name__ == "__main__":
    main(sys.argv[1:])
