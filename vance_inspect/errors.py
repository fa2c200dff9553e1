"""The failure that users are meant to read."""


class InspectError(Exception):
    """The job could not be done. The message names the cause; a command exits with 2."""


def cause(error: BaseException) -> str:
    """An exception as a phrase for a message: no errno, no class name unless it is all there is."""
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
