"""A debugging proxy for the Vancetope WebSocket protocol.

The names in `__all__` are the public Python API; see docs/scripting.md and docs/client.md. They
load on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vance_inspect.api import (
        Brain,
        Finding,
        InspectError,
        Message,
        Report,
        Reproduction,
        check,
        connect,
        reproduce,
    )

__all__ = [
    "Brain",
    "Finding",
    "InspectError",
    "Message",
    "Report",
    "Reproduction",
    "check",
    "connect",
    "reproduce",
]
_LIGHT = {"check": "report.checking", "Report": "report.findings", "InspectError": "errors"}
"""These do without the client, which `api` imports."""


def __getattr__(name: str) -> object:
    if name in __all__:
        return getattr(import_module(f"{__name__}.{_LIGHT.get(name, 'api')}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
