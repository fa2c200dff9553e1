"""A chat turn, put together again from its frames."""

from collections.abc import Iterable

from vance_inspect.conversation.timings import Span, TurnTiming
from vance_inspect.inspection.describe import label
from vance_inspect.inspection.entry import Entry
from vance_inspect.protocol.blocks import find_blocks
from vance_inspect.protocol.text import clip, count, duration, quote
from vance_inspect.tui.drawing.blocks import draw_blocks
from vance_inspect.tui.drawing.lines import (
    SIGNS,
    Drawing,
    Hint,
    in_time,
    indented,
    line,
    link,
    prose,
)
from vance_inspect.tui.model.index import Index
from vance_inspect.tui.model.turns import TurnEvents


def draw_turn(index: Index, turn: TurnEvents) -> Drawing:
    timing = None if turn.is_message else index.turns.timing(turn.first)
    return _ChatDrawer(index).draw(turn.events, timing)


class _ChatDrawer:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._thoughts: list[str] = []
        self._words: list[str] = []
        self._streamed_blocks: list[Entry] = []
        self._chunks = 0
        self._thought = False
        self._asked: str | None = None
        self._speaker = ""

    def draw(self, numbers: Iterable[int], timing: TurnTiming | None) -> Drawing:
        spans = timing.spans if timing else []
        delegated = {span.part_of for span in spans if span.kind == "client"}
        on_brain = {s.event: s for s in spans if s.kind == "tool" and s not in delegated}
        for number in numbers:
            if tool := on_brain.get(number):
                yield from self._flush()
                yield from _brain_tool(tool)
            entry = self._index.entry(number)
            if not entry.copy:
                yield from self._frame(entry)
            yield Hint.MAY_PAUSE
        yield from self._flush()
        if timing:
            yield indented(line((self._summary(timing), "faint")))

    def _frame(self, entry: Entry) -> Drawing:
        message, traits = entry.message, entry.traits
        if entry.action == "dropped":
            yield from self._flush()
            what = f"◆ {label(entry)} was dropped by the proxy "
            yield indented(line((what, "altered"), link(entry.number)))
        elif "streams" in traits:
            yield from self._speak(message.text("processName") or "assistant", "brain", entry)
            self._chunks += 1
            stream = self._thoughts if "thinking" in traits else self._words
            stream.append(message.text("chunk") or "")
            self._streamed_blocks += [entry] * any(find_blocks(message.data))
        elif "starts-turn" in traits and entry.sender == "client":
            connection = self._index.connections.by_event[entry.number]
            self._asked = message.text("content") or ""
            yield from self._say((connection and connection.user) or "user", "client", entry)
        elif "stores-message" in traits:
            yield from self._appended(entry)
        elif "calls-tool" in traits:
            yield from self._flush()
            yield from self._tool_call(entry)
        elif "error" in traits:
            yield from self._flush()
            source = " from the proxy:" * (entry.action == "injected")
            problem = (
                f"{SIGNS['error']} error{source} {self._index.list_row(entry.number).summary} "
            )
            yield indented(line((problem, "error"), link(entry.number)))

    def _appended(self, entry: Entry) -> Drawing:
        message = entry.message
        if message.text("role") == "USER":
            if message.text("content") != self._asked:
                name = message.text("senderDisplayName") or message.text("senderUserId")
                yield from self._say(name or "user", "client", entry)
            return
        # The stored message replaces what was streamed, as it does in a client.
        self._words.clear()
        if any(find_blocks(message.data)):
            self._streamed_blocks.clear()
        if not (self._thoughts or self._thought):
            self._thoughts.append(message.text("thinking") or "")
        yield from self._say(message.text("processName") or "assistant", "brain", entry)

    def _say(self, name: str, role: str, entry: Entry) -> Drawing:
        yield from self._speak(name, role, entry)
        yield from self._flush()
        yield from prose(entry.message.text("content") or "", indent=2)
        yield from _blocks(entry)

    def _speak(self, name: str, role: str, entry: Entry) -> Drawing:
        if self._speaker != (speaker := f"{'▶' if role == 'client' else '◀'} {clip(name)} "):
            self._speaker = speaker
            yield line((speaker, role), link(entry.number))

    def _flush(self) -> Drawing:
        if thoughts := "".join(self._thoughts):
            self._thought = True
            yield from prose(f"Thinking: {thoughts}", "thinking", 2)
        if self._words:
            yield from prose("".join(self._words), indent=2)
        for entry in self._streamed_blocks:
            yield from _blocks(entry)
        self._thoughts, self._words, self._streamed_blocks = [], [], []

    def _tool_call(self, entry: Entry) -> Drawing:
        name, params = clip(entry.message.text("name") or ""), entry.message.data.get("params")
        yield indented(
            line((f"Tool {name} ", "drift"), quote(params, 300), " ", link(entry.number))
        )
        if not (number := self._index.replies[entry.number]):
            yield indented(line(("no result", "warning")), 4)
            return
        result = self._index.entry(number)
        error, took = result.message.text("error"), f"{in_time(result.latency_ms)} "
        value = quote(result.message.data.get("result"), 300)
        outcome = (f"failed: {clip(error, 300)}", "error") if error else (f"→ {value}", "faint")
        yield indented(line(outcome, took, link(number)), 4)

    def _summary(self, timing: TurnTiming) -> str:
        words = [count(self._chunks, "chunk")] * bool(self._chunks)
        if timing.first_chunk_ms:
            words.append(f"first after {duration(timing.first_chunk_ms)}")
        total = timing.total_ms
        unended = "not ended" if timing.outcome == "open" else timing.outcome
        return " · ".join([*words, f"turn {duration(total)}" if total else unended])


def _brain_tool(tool: Span) -> Drawing:
    took = "no end" if tool.ms is None else duration(tool.ms) if tool.ms else "ended"
    title = (f"Tool {clip(tool.name)} ", "drift")
    yield indented(line(title, (f"on the Brain, {took} ", "faint"), link(tool.event)))
    if tool.error:
        yield indented(line((f"failed: {tool.error}", "error")), 4)


def _blocks(entry: Entry) -> Drawing:
    for path, blocks in find_blocks(entry.message.data):
        for part in draw_blocks(blocks, f"data.{path}", entry.findings):
            yield part if isinstance(part, Hint) else indented(part)
