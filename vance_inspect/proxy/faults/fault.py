"""What a fault is. The flags, their help and the TUI's form all follow from `ACTIONS`."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from vance_inspect.errors import InspectError

CLOSE_CODES = {*range(1000, 1004), *range(1005, 1015), *range(3000, 5000)}
NO_CLOSE_CODE = "not a close code; use 1000-1003, 1005-1014 or 3000-4999"


class Action(NamedTuple):
    argument: str | None
    """The placeholder for the argument that it takes beside the filter."""
    example: str
    does: str
    reaches_http: bool = True


ACTIONS = {
    "hold": Action(None, "", "Hold it until you release it."),
    "drop": Action(None, "", "Do not pass it on."),
    "delay": Action("MS", "1000", "Pass it on that much later."),
    "fail": Action("CODE", "503", "Answer a request with this error or HTTP status."),
    "respond": Action("JSON", '{"projects": []}', "Answer a request with this data or body."),
    "edit": Action("PATH=JSON", "data.server.pingInterval=5", "Set a field of a frame or body."),
    "duplicate": Action(None, "", "Deliver the frame twice.", False),
    "close": Action("CODE", "1011", "Close with this code, in place of the frame.", False),
    "cut": Action(None, "", "End both TCP connections, with no close frame."),
    "outage": Action("MS", "3000", "Cut all connections, and refuse new ones for that long."),
    "freeze": Action("MS", "15000", "Pass nothing on the connection for that long."),
}
ANSWERING = ("fail", "respond")
ENDING = ("close", "cut", "outage")
WAITING = ("hold", "delay", "freeze")


@dataclass(frozen=True, slots=True)
class Fault:
    """A fault as the user wrote it. Raises InspectError for a wrong argument."""

    action: str
    filter: str
    argument: str | None = None

    def __post_init__(self) -> None:
        if self.action not in ACTIONS:
            raise InspectError(f"{self.action!r} is not a fault; use one of {', '.join(ACTIONS)}")
        try:
            self._check_argument(ACTIONS[self.action].argument)
        except ValueError as error:
            example = f"{self.action} {ACTIONS[self.action].example}".strip()
            given = repr((self.argument or "")[:60])
            raise InspectError(
                f"cannot {self.action} with {given}: {error}, as in {example}"
            ) from None

    @property
    def ms(self) -> float:
        """How long it lasts; a hold, until the user ends it."""
        return math.inf if self.action == "hold" else float(self.argument or 0)

    @property
    def code(self) -> int:
        return int(self.argument or 0)

    @property
    def label(self) -> str:
        """Its name in a recording. The user's JSON is left out, as it may hold a secret."""
        match ACTIONS[self.action].argument:
            case "MS":
                return f"{self.action} {self.ms:.10g} ms"
            case "CODE":
                return f"{self.action} {self.code}"
        return self.action

    def _check_argument(self, kind: str | None) -> None:
        from vance_inspect.proxy.faults.editing import check_json, parse_edit

        text = (self.argument or "").strip()
        code = int(text) if text.isdecimal() and len(text) < 9 else 0
        if kind is None and text:
            raise ValueError("it takes only a filter")
        if kind == "MS" and not _is_duration(text):
            raise ValueError("it takes a positive number of milliseconds")
        if self.action == "fail" and not 400 <= code <= 599:
            raise ValueError("it takes a code from 400 to 599")
        if self.action == "close" and code not in CLOSE_CODES:
            raise ValueError(f"that is {NO_CLOSE_CODE}")
        if self.action == "respond":
            check_json(self.argument or "")
        elif self.action == "edit":
            parse_edit(text)


def label_of(faults: list[Fault]) -> str | None:
    return ", ".join(dict.fromkeys(fault.label for fault in faults)) or None


def _is_duration(text: str) -> bool:
    try:
        return 0 < float(text) < math.inf
    except ValueError:
        return False
