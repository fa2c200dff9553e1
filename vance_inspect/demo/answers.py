"""What the stand-in says in place of a language model."""

import re
from dataclasses import dataclass

from vance_inspect.demo.state import Data
from vance_inspect.protocol import jsontext

_SITE = "https://observatory.example"
_TOOL_CALL = re.compile(r"Please call (\S+)\s*(\{.*\})?", re.DOTALL)
_ECHO = "client_echo"


@dataclass(frozen=True)
class ScriptedAnswer:
    thinking: str
    text: str
    blocks: list[Data] | None = None


_BY_KEYWORD = {
    "tonight": ScriptedAnswer(
        "Clear sky, no Moon: deep-sky objects.",
        "The sky clears at nine and the Moon sets early. Start with the Orion Nebula, then "
        "catch Jupiter while it is high.",
        [
            {
                "type": "slider",
                "cards": [
                    {"type": "card", "title": "Orion Nebula", "subtitle": "Best at 22:40"},
                    {"type": "card", "title": "Jupiter", "subtitle": "Io crosses at 23:15"},
                ],
            },
            {
                "type": "buttons",
                "text": "Shall I book the telescope?",
                "buttons": [
                    {"title": "Book 22:00", "payload": "BOOK_2200"},
                    {"title": "Forecast", "url": f"{_SITE}/forecast"},
                ],
            },
        ],
    ),
    "photo": ScriptedAnswer(
        "Round stars, faint outer arms.",
        "Lovely, and the tracking is spot on. Twenty more minutes would bring out the arms.",
        [
            {
                "type": "card",
                "title": "Exposure plan for M31",
                "subtitle": "40 × 90 s at ISO 800",
                "image_url": f"{_SITE}/plans/m31.png",
                "buttons": [{"title": "Add to queue", "payload": "QUEUE_M31"}],
            },
            {
                "type": "file",
                "url": f"{_SITE}/plans/m31.pdf",
                "filename": "m31-plan.pdf",
                "mime": "application/pdf",
                "size": 48210,
            },
        ],
    ),
    "japanese": ScriptedAnswer(
        "A short farewell.",
        "Write 「晴れた夜空を！」 and they will understand. 🔭",  # noqa: RUF001
        [
            {
                "type": "translation",
                "original": "Clear skies!",
                "translated": "晴れた夜空を！",  # noqa: RUF001
                "locale": "ja",
            }
        ],
    ),
}
_OTHERWISE = ScriptedAnswer(
    "Nothing in my script fits this.",
    "I am only a stand-in, with no model behind me. Ask what to observe tonight, or say "
    "'Please call TOOL {}' to see a client tool at work.",
)


def to_prompt(content: str) -> ScriptedAnswer:
    matches = (answer for word, answer in _BY_KEYWORD.items() if word in content.lower())
    return next(matches, _OTHERWISE)


def tool_call(content: str) -> tuple[str, Data] | None:
    """The tool and parameters that `Please call TOOL {json}` asks for.

    Any other prompt that names `client_echo` calls that tool.
    """
    match = _TOOL_CALL.search(content)
    if match is None:
        return (_ECHO, {"text": "Hello"}) if _ECHO in content else None
    try:
        return match[1].rstrip(".,"), jsontext.loads(match[2] or "{}")
    except ValueError:
        return None


def to_tool_result(tool: str, outcome: Data) -> ScriptedAnswer:
    if outcome.get("error") is not None:
        return ScriptedAnswer(
            "The tool failed.", f"I could not use {tool}: {outcome['error'][:200]}"
        )
    result = outcome.get("result") or {}
    gist = str(result.get("content") or jsontext.dumps(result))
    return ScriptedAnswer("The tool has answered.", f"Here is what I found. {gist[:200].strip()}")
