"""Reading two files at once, one of them in a child process."""

import multiprocessing
import signal
import tempfile
from contextlib import suppress
from multiprocessing.connection import Connection

from vance_inspect.errors import InspectError, cause, explain
from vance_inspect.replay.compare.runs import Run
from vance_inspect.replay.transcript import Transcript


def read_both(a: str, b: str, exact: bool) -> tuple[Run, Run]:
    if b == "-":  # A child has no stdin.
        second, first = read_both(b, a, exact)
        return first, second
    # Only a fork has the same catalog, and gives a text the same hash.
    context = multiprocessing.get_context("fork")
    pipe, theirs = context.Pipe()
    child = context.Process(target=_read, args=(b, exact, theirs, pipe), daemon=True)
    child.start()
    theirs.close()
    with pipe:
        try:
            return Run.of_file(a, exact=exact), _receive(pipe, b)
        finally:
            child.kill()
            child.join()


def _read(path: str, exact: bool, pipe: Connection, parents: Connection) -> None:
    parents.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with suppress(EOFError, OSError):  # The parent has gone.
        try:
            run = Run.of_file(path, exact=exact)
            transcript = run.transcript
            pipe.send(None)
            key = transcript.store.hand_over(pipe.recv())
            counts = (transcript.last_number, transcript.last_connection, transcript.pod_sockets)
            pipe.send((key, counts, run.findings))
        except Exception as error:
            pipe.send(explain(error))


def _receive(pipe: Connection, path: str) -> Run:
    """The index passes through a named file, which exists only while it is being copied."""
    transcript = Transcript()
    try:
        if (problem := pipe.recv()) is not None:
            raise InspectError(problem)
        with tempfile.NamedTemporaryFile(prefix="vance-inspect-") as file:
            pipe.send(file.name)
            if isinstance(read := pipe.recv(), str):
                raise InspectError(read)
            key, counts, findings = read
            transcript.last_number, transcript.last_connection, transcript.pod_sockets = counts
            transcript.store.take_over(file.name, key)
    except EOFError:
        raise InspectError(f"the process that was reading {path} has died") from None
    except OSError as error:
        raise InspectError(f"cannot write the temporary index: {cause(error)}") from None
    return Run(transcript, findings)
