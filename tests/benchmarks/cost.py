"""What a command costs, start-up included."""

import subprocess
import sys
from typing import NamedTuple

# A child starts with its parent's peak memory, so a small process has to do the measuring.
_MEASURE = (
    "import resource, subprocess, sys;"
    "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "used = resource.getrusage(resource.RUSAGE_CHILDREN);"
    "print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)"
)


class Cost(NamedTuple):
    cpu_seconds: float
    """Of all its processes."""
    mib: float
    """The peak of its largest process."""


def cost(*command, **options):
    done = subprocess.run(
        [sys.executable, "-c", _MEASURE, *map(str, command)], capture_output=True, **options
    )
    assert done.returncode == 0, done.stderr.decode()[-2000:]
    return Cost(*map(float, done.stdout.split()))
