"""One streamed turn of the stand-in, with the frames of a real one in their order."""

import asyncio
import contextlib
import re
import time
import uuid

from vance_inspect.demo import answers, bugs
from vance_inspect.demo.state import ClientState, Data, ProcessState, SessionState

# A chunk ends with the word that takes it to 40 characters.
_CHUNK = re.compile(r".{1,40}\S*\s?", re.DOTALL)
_SLOW = re.compile(r"\bThink for (\d{1,6}(?:\.\d+)?) s", re.IGNORECASE)
_HANG = re.compile(r"\bhang\b", re.IGNORECASE)


async def run(
    client: ClientState, session: SessionState, process: ProcessState, content: str
) -> None:
    """Run a turn, after those that wait already. Raises RefusalError if a stop comes first."""
    async with process.turn:
        process.check_alive()
        process.halt.clear()
        session.push_status(process, "ENGINE_TURN_START", f"{process.name} turn start")
        session.set_status(process, "RUNNING")
        session.append(process, "USER", content, senderUserId=client.user)
        work = process.work = client.brain.spawn(
            _DemoTurn(client, session, process).answer(content)
        )
        await asyncio.wait([work])
        answered = not work.cancelled() and work.result()
        halted_as = "CLOSED" if process.ended else "PAUSED"
        session.set_status(process, "BLOCKED" if answered else halted_as)
        session.push_status(process, "ENGINE_TURN_END", f"{process.name} turn end")


class _DemoTurn:
    def __init__(self, client: ClientState, session: SessionState, process: ProcessState) -> None:
        self.client, self.brain = client, client.brain
        self.session, self.process = session, process
        self.began = self._call_began = time.monotonic()
        self._written = 0

    async def answer(self, content: str) -> bool:
        """False if a pause or a stop came before the answer's model call."""
        if bugs.DEAD_TURN in self.brain.bugs and _HANG.search(content):
            await asyncio.Event().wait()
        slow = _SLOW.search(content)
        if seconds := float(slow[1]) if slow else self.brain.turn_seconds:
            await self._prepare(seconds)
            if self.process.halt.is_set():
                return False
            await self._think(seconds)
        if call := answers.tool_call(content):
            name, params = call
            await self._stream("chat-message-thinking-chunk", f"This needs {name}. ")
            self._report_model_call()
            answer = answers.to_tool_result(name, await self._call_tool(name, params))
            self._call_began = time.monotonic()
            if self.process.halt.is_set():
                return False
        else:
            answer = answers.to_prompt(content)
        await self._stream("chat-message-thinking-chunk", answer.thinking)
        await self._stream("chat-message-stream-chunk", answer.text)
        self._report_model_call()
        self.session.append(
            self.process,
            "ASSISTANT",
            answer.text,
            thinking=answer.thinking,
            meta={"actionType": "ANSWER"},
            blocks=answer.blocks,
        )
        return True

    async def _prepare(self, seconds: float) -> None:
        """The moment before the model call, in which a pause still ends the turn at once."""
        with contextlib.suppress(TimeoutError):
            moment = min(0.5, 5 / self.brain.clock, seconds)
            await asyncio.wait_for(self.process.halt.wait(), moment)

    async def _think(self, seconds: float) -> None:
        """A long model call, which nothing interrupts."""
        interval = min(2, 20 / self.brain.clock)
        while (left := self.began + seconds - time.monotonic()) > interval:
            await asyncio.sleep(interval)
            await self._stream("chat-message-thinking-chunk", "Still thinking. ")
        await asyncio.sleep(left)

    async def _stream(self, type_: str, text: str) -> None:
        source = {"thinkProcessId": self.process.id, "processName": self.process.name}
        self._written += len(text)
        for chunk in _CHUNK.findall(text):
            await asyncio.sleep(self.brain.chunk_delay)
            self.session.push(type_, {**source, "role": "ASSISTANT", "chunk": chunk})

    def _report_model_call(self) -> None:
        """Running totals. A call reads the history and writes its chunks, 4 characters a token."""
        read = sum(len(message["content"]) for message in self.process.messages)
        last = {"lastCallTokensIn": read // 4, "lastCallTokensOut": self._written // 4}
        self.process.usage.update(
            tokensInTotal=read // 4,
            tokensOutTotal=self._written // 4,
            charsInTotal=read,
            charsOutTotal=self._written,
            llmCallCount=1,
            elapsedMs=int((time.monotonic() - self._call_began) * 1000),
        )
        self._written, metrics = 0, {**self.process.usage, **last, "modelAlias": "stand-in"}
        self.session.push_progress(self.process, "METRICS", metrics)

    async def _call_tool(self, name: str, params: Data) -> Data:
        operation = {"operationId": str(uuid.uuid4())}
        self.session.push_status(self.process, "TOOL_START", f"Calling tool: {name}", **operation)
        outcome = await self._invoke(name, params)
        verb = "done" if outcome.get("error") is None else "failed"
        self.session.push_status(
            self.process,
            "TOOL_END",
            f"Tool {name} {verb}",
            detail=outcome.get("error"),
            **operation,
        )
        return outcome

    async def _invoke(self, name: str, params: Data) -> Data:
        offering = [each for each in self.session.clients if name in each.tools]
        if not offering:
            return {"error": "no client has registered this tool"}
        host = self.client if self.client in offering else offering[0]
        correlation = f"ct-{next(self.brain.invocations)}"
        result = host.invokes[correlation] = asyncio.Future[Data]()
        host.send(
            "client-tool-invoke", {"correlationId": correlation, "name": name, "params": params}
        )
        try:
            return await asyncio.wait_for(result, self.brain.tool_timeout)
        except TimeoutError:
            return {"error": "the call timed out"}
        finally:
            del host.invokes[correlation]
