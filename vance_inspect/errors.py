"""The failure that users are meant to read."""

import os
import traceback


class InspectError(Exception):
    """The job could not be done. The message names the cause; a command exits with 2."""


def cause(error: BaseException) -> str:
    """An exception as a phrase for a message: no errno, no class name unless it is all there is."""
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


def explain(error: BaseException) -> str:
    """Any exception as one line for the user; an unexpected one with its traceback on request."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, InspectError):
        return str(error)
    if os.environ.get("VANCE_INSPECT_TRACEBACK"):
        return "unexpected failure:\n" + "".join(traceback.format_exception(error)).rstrip()
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'I/O error'}: {error.strerror}"
    text = "".join(c if c.isprintable() else " " for c in str(error)[:300])
    what = f"{type(error).__name__}: {text}".rstrip(": ")
    return f"unexpected {what} (VANCE_INSPECT_TRACEBACK=1 shows where)"
