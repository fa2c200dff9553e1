"""The folder with a recording of each bug."""

import hashlib
from itertools import count
from pathlib import Path

from vance_inspect.explore.bugs import Bug
from vance_inspect.recording.format import HEADER, to_line
from vance_inspect.recording.writer import whole_file


class Recordings:
    """Without a folder it writes nothing. It replaces no file of an earlier search."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder

    def write(self, bug: Bug) -> None:
        """Its proof, in place of any larger one before."""
        if self._folder is None or bug.proof is None:
            return
        stem = f"{bug.proof.finding.rule}-{hashlib.sha256(bug.cause.encode()).hexdigest()[:6]}"
        paths = (self._folder / f"{stem}{f'-{n}' if n > 1 else ''}.jsonl" for n in count(1))
        path = bug.recording or str(next(each for each in paths if not each.exists()))
        with whole_file(path, force=bool(bug.recording)) as file:
            file.write(HEADER)
            file.writelines(to_line(entry.event) for entry in bug.proof.trial.entries)
        bug.recording = path
