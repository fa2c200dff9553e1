"""Setting one field of a frame, or of the body of a REST response. The rest stays as written."""

from typing import Any

from vance_inspect.protocol import jsontext

_IN_ENVELOPE = ("channel", "sessionId", "payload")
_IN_PAYLOAD = ("data", "id", "replyTo", "type")
BODY = "body"


def check_json(text: str) -> None:
    try:
        jsontext.loads(text)
    except ValueError as error:
        hint = "" if text.lstrip()[:1] in ("{", "[") else "; a string needs its double quotes"
        raise ValueError(f"that is not JSON ({error}){hint}") from None


def parse_edit(text: str) -> tuple[list[str], str]:
    """From PATH=JSON: the keys from the envelope or `body` down, and the JSON; or ValueError."""
    path, equals, value = text.partition("=")
    keys = path.strip().split(".")
    if not equals or "" in keys or "*" in keys:
        raise ValueError("it takes the path of one field, = and a JSON value")
    if keys[0] not in (roots := (*_IN_PAYLOAD, *_IN_ENVELOPE, BODY)):
        raise ValueError(f"a path begins with one of {', '.join(roots)}")
    if len(keys) > jsontext.MAX_DEPTH:
        raise ValueError(f"a path may have at most {jsontext.MAX_DEPTH} parts")
    check_json(value)
    return (["payload", *keys] if keys[0] in _IN_PAYLOAD else keys), value


def in_body(edit: str) -> list[str] | None:
    """The keys from a REST body down; None for a path that only a frame has."""
    match parse_edit(edit)[0]:
        case ["body", *keys] | ["payload", "data", *keys]:
            return keys
    return None


def edited_body(body: str, edit: str) -> str:
    """Like `edited`, for the body of a REST response."""
    holder = {BODY: jsontext.loads_exact(body)}
    _set(holder, [BODY, *(in_body(edit) or ())], parse_edit(edit)[1])
    return jsontext.dumps_exact(holder[BODY])


def edited(frame: str, edit: str) -> str:
    """Missing objects on the way are made. Raises ValueError if the frame has no such place."""
    root = jsontext.loads_exact(frame)
    _set(root, *parse_edit(edit))
    return jsontext.dumps_exact(root)


def _set(holder: Any, keys: list[str], value: str) -> None:
    for key in keys[:-1]:
        slot = _slot(holder, key)
        if isinstance(holder, dict) and holder.get(slot) is None:
            holder[slot] = {}
        holder = holder[slot]
    holder[_slot(holder, keys[-1])] = jsontext.loads_exact(value)


def _slot(holder: Any, key: str) -> Any:
    if isinstance(holder, dict):
        return key
    if isinstance(holder, list) and key.isdecimal() and int(key) < len(holder):
        return int(key)
    raise ValueError(f"it has no place for {key}")
