"""tools: run the model's calls within its budget. A bad call is told what to fix."""

from pydantic import ValidationError

from backglance.errors import InputError
from backglance.graph.context import NodeContext
from backglance.graph.policy import Policy
from backglance.graph.presets import CALLS_A_TURN
from backglance.graph.state import State, ToolCall, calls_spent, contract_of
from backglance.memory.evidence import Evidence, dedupe

MOST_SCANNED = 500  # Windows: about two busy hours.


def tools(context: NodeContext, policy: Policy, state: State) -> State:
    *earlier, turn = state["turns"]
    allowed = min(CALLS_A_TURN, context.method.tool_calls - calls_spent(earlier))
    evidence = state["evidence"]
    calls: list[ToolCall] = []
    for number, call in enumerate(turn.calls):
        result = f"Skipped: only {allowed} calls could be made."
        made = [*(one for turn in earlier for one in turn.calls), *calls]
        if any(
            (one.name, one.arguments) == (call.name, call.arguments) and one.ran for one in made
        ):
            result = "That very call was made already, and its result stands."
        elif number < allowed:
            with context.step("tools", call.name, **call.arguments or {}) as step:
                result, found = _run(context, state, call)
                step.result, evidence = result, dedupe(evidence, found)
        calls.append(call.model_copy(update={"result": result, "ran": number < allowed}))
    return {"turns": [*earlier, turn.model_copy(update={"calls": calls})], "evidence": evidence}


def _run(context: NodeContext, state: State, call: ToolCall) -> tuple[str, list[Evidence]]:
    if call.name not in context.method.tools:
        return f"Unknown tool. Choose from {', '.join(context.method.tools)}.", []
    if call.arguments is None:
        return "The arguments were not valid JSON. Try again.", []
    if call.name == "scan" and len(context.scanned) >= MOST_SCANNED:
        return "This question has used up its scans.", []
    arguments = _for_scan(context, state, call.arguments) if call.name == "scan" else call.arguments
    try:
        text, found = context.invoke(call.name, arguments)
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        return f"Wrong arguments. {'; '.join(problems)}.", []
    except InputError as error:
        return str(error), []
    return text, found.evidence


def _for_scan(context: NodeContext, state: State, given: dict[str, object]) -> dict[str, object]:
    """The contract says what is sought, so that no scan for something else can support a "none"."""
    contract = contract_of(state)
    span = context.asked_span(contract)
    return {
        "start": span.start,
        "end": span.end,
        **{name: value for name, value in given.items() if value is not None},
        "sought": f"{context.contract_text(contract)}\n{context.question_text()}".strip(),
        "pictures": "frames" in contract.layers,
    }
