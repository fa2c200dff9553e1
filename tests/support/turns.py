"""The progress frames of a turn, for a `Line` of a conversation."""

WORKER = "c3" * 12


def model_call(line, calls, tokens_in, tokens_out, ms=None, **process):
    """The running totals of the process. The latest call took 100 tokens in and 10 out."""
    metrics = {
        "llmCallCount": calls,
        "tokensInTotal": tokens_in,
        "tokensOutTotal": tokens_out,
        "charsInTotal": 0,
        "charsOutTotal": 0,
        "elapsedMs": 10 * calls if ms is None else ms,
        "modelAlias": "fast",
        "lastCallTokensIn": 100,
        "lastCallTokensOut": 10,
    }
    return line.progress("", kind="METRICS", status=None, metrics=metrics, **process)


def tool_start(line, name, **process):
    status = {"tag": "TOOL_START", "text": f"Calling tool: {name}", "operationId": name}
    return line.progress("", status=status, **process)


def tool_end(line, name, **process):
    status = {"tag": "TOOL_END", "text": f"Tool {name} done (1ms)", "operationId": name}
    return line.progress("", status=status, **process)


def whole_turn(line, calls):
    """A turn with one model call, which brings the process to that many."""
    steer = line.steer()
    line.progress("ENGINE_TURN_START")
    line.chunk()
    model_call(line, calls, 100 * calls, 10 * calls)
    line.appended()
    line.progress("ENGINE_TURN_END")
    line.steered()
    return steer
