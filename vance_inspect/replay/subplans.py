"""A Plan with fewer steps, or with other texts."""

from collections.abc import Container, Mapping
from dataclasses import replace

from vance_inspect.protocol.catalog import traits_of
from vance_inspect.replay.periods import Period
from vance_inspect.replay.plan import Answer, Connect, Plan, Reply, Send, Step, Wait


def optional_parts(plan: Plan) -> dict[int, Step | Period]:
    """The steps and silences that can be left out one by one, by number, in the order of play."""
    return {part.number: part for part in plan if _is_optional(part)}


def _is_optional(part: Step | Period) -> bool:
    if isinstance(part, Step):
        return part.part_of is None
    return part.kind in ("no-pongs", "no-result")


def with_only(plan: Plan, parts: Container[int]) -> Plan:
    """With these optional parts, and what belongs to them."""
    connects = (step for step in plan.steps if isinstance(step.action, Connect))
    connections = {0, *(step.connection for step in connects if step.number in parts)}
    steps, replies = list[Step](), tuple[Wait, ...]()
    for step in plan.steps:
        owner = step.number if step.part_of is None else step.part_of
        if owner in parts and step.connection in connections:
            steps.append(replace(step, after=(*replies, *step.after)) if replies else step)
            replies = ()
        elif step.part_of is None:  # The next step takes over its waits, or else it would race.
            replies += tuple(w for w in step.after if isinstance(w, Reply) and w.step in parts)
    numbers = {None, *(step.number for step in steps)}
    periods = [each for each in plan.periods if each.kind == "bug" or each.number in parts]
    return replace(
        plan,
        steps=steps,
        calls=[call for call in plan.calls if call.step in numbers],
        periods=[each for each in periods if each.connection in connections],
    )


def texts_of(plan: Plan) -> dict[int, str]:
    """By step, of the frames that can be trimmed. A transfer's are bound together by their hash."""
    results, texts = {call.number: call.result for call in plan.calls}, {}
    for step in plan.steps:
        send = results.get(step.action.call) if isinstance(step.action, Answer) else step.action
        if isinstance(send, Send) and isinstance(send.text, str):
            message = send.message
            if message.type and "transfer" not in traits_of(message.channel, message.type):
                texts[step.number] = send.text
    return texts


def with_texts(plan: Plan, texts: Mapping[int, str]) -> Plan:
    steps, calls = [], {call.number: call for call in plan.calls}
    for step in plan.steps:
        action, text = step.action, texts.get(step.number)
        if text and isinstance(action, Send):
            action = replace(action, text=text)
        elif text and isinstance(action, Answer):
            call = calls[action.call]
            assert isinstance(call.result, Send)
            calls[action.call] = replace(call, result=replace(call.result, text=text))
        steps.append(replace(step, action=action))
    return replace(plan, steps=steps, calls=list(calls.values()))
