"""Running the installed command."""

import subprocess
import sys
from pathlib import Path

BIN = Path(sys.executable).parent
COMMAND = str(BIN / "vance-inspect")


def run(*arguments, **options):
    """The finished process, with text output. No run may end in a traceback."""
    done = subprocess.run(
        [COMMAND, *map(str, arguments)], capture_output=True, timeout=90, check=False, **options
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert "Traceback" not in done.stderr, done.stderr
    return done
