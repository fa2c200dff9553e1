"""The stages of a file transfer. Each is a message type of its own."""

from typing import Literal

Role = Literal["sender", "receiver"]

INIT = "transfer-init"
INIT_RESPONSE = "transfer-init-response"
CHUNK = "transfer-chunk"
COMPLETE = "transfer-complete"
FINISH = "transfer-finish"

ORDER: dict[str, tuple[Role, str]] = {
    INIT: ("sender", INIT_RESPONSE),
    INIT_RESPONSE: ("receiver", CHUNK),
    CHUNK: ("sender", COMPLETE),
    COMPLETE: ("receiver", FINISH),
    FINISH: ("sender", "nothing"),
}
"""By stage: whether the file's sender or its receiver sends it, and what is due after it."""
VERDICTS = (INIT_RESPONSE, COMPLETE, FINISH)
"""The stages that have `ok`."""
REFUSALS = {"client-file-upload-request": FINISH, INIT: INIT_RESPONSE}
"""By the frame with which the Brain begins a transfer: the one with which a client declines it."""
