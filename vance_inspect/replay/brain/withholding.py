"""Withholds the frames that a client would execute. The recording may be a stranger's."""

import re

from vance_inspect.protocol.catalog import CATALOG
from vance_inspect.protocol.text import clip
from vance_inspect.replay.traffic import Transmission

_ESCAPE = re.compile(r"\\u([0-9a-f]{4})", re.IGNORECASE)
_EXECUTED = frozenset({"calls-tool", "transfer"})
"""What makes a real foot run a command or touch a file."""


def would_be_executed(message: str | bytes) -> bool:
    """Judged by the text, as the client's parser may make sense of a frame that ours rejects."""
    text = message if isinstance(message, str) else message.decode("latin-1")
    names = (re.escape(row.name) for row in CATALOG["session"].values() if row.traits & _EXECUTED)
    plain = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text)
    return bool(re.search(rf'"\s*+(?:{"|".join(names)})\s*+"', plain, re.IGNORECASE))


def notice(item: Transmission) -> str:
    if "calls-tool" in item.traits:
        what = f"a call of the tool {clip(item.message.text('name') or '?')}"
    else:
        what = "a file transfer" if "transfer" in item.traits else "what may be a tool call"
    return f"withheld {what} (event {item.number}); --allow-tools would send it"
