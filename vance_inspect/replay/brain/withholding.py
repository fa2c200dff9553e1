"""Keeping from a client what it would execute. The recording may be a stranger's."""

import re

from vance_inspect.protocol.text import clip
from vance_inspect.replay.steps import EXECUTED, INVOKE, Step

_ESCAPE = re.compile(r"\\u([0-9a-f]{4})", re.IGNORECASE)
_EXECUTED = re.compile(rf'"\s*+(?:{"|".join(sorted(EXECUTED))})\s*+"', re.IGNORECASE)


def would_be_executed(message: str | bytes) -> bool:
    """Judged by the text, as the client's parser may make sense of a frame that ours rejects."""
    text = message if isinstance(message, str) else message.decode("latin-1")
    return bool(_EXECUTED.search(_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text)))


def notice(step: Step) -> str:
    if step.type == INVOKE:
        what = f"a call of the tool {clip(step.message.text('name') or '?')}"
    else:
        what = "a file transfer" if step.type in EXECUTED else "what may be a tool call"
    return f"withheld {what} (event {step.number}); --allow-tools would send it"
