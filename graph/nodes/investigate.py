"""investigate: the contract's default steps, then the tools that a capable model calls."""

from collections.abc import Mapping
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.tools import BaseTool
from pydantic import ValidationError

from backglance.errors import InputError
from backglance.graph.briefing import all_evidence, briefing, contract_text, label_of, labelled
from backglance.graph.case import Case
from backglance.graph.solvers import solver_for
from backglance.graph.state import State, ToolUse
from backglance.memory.evidence import Evidence, joined
from backglance.models.chat import user
from backglance.prompts import render
from backglance.tools.kit import toolkit

CALLS_A_ROUND = 3
MOST_LINES = 80


def investigate(case: Case, state: State) -> State:
    contract = state["contract"]
    assert contract
    if "default steps" not in state["done"] and (solver := solver_for(case, contract)):
        case.lens.preamble = contract_text(case, state) + "\n" if case.capable else ""
        finding = solver(case, contract, state["scene"] or case.lens.view.span)
        proposed = finding.evidence[: case.frame_budget // 2 if case.capable else None]
        return {
            "finding": finding,
            "evidence": joined(proposed, state["evidence"]),
            "done": [*state["done"], "default steps"],
        }

    tools = tools_of(case)
    with case.step("investigate"):
        reply = case.chat.call_tools(dialogue_with_tools(case, state), tools, think=True)
    uses = use_tools(case, state, reply)
    rounds = [*state["rounds"], uses] if uses else state["rounds"]
    made = [(use.name, use.arguments) for earlier in state["rounds"] for use in earlier]
    repeating = all(made.count((use.name, use.arguments)) > 1 for use in uses)
    spent = repeating or sum(map(len, rounds)) >= case.method.tool_calls
    return {"rounds": rounds, "done": [*state["done"], "tools"] if spent else state["done"]}


def tools_of(case: Case) -> list[BaseTool]:
    return toolkit(case.lens, case.method.tools)


def dialogue_with_tools(case: Case, state: State) -> list[BaseMessage]:
    """The prompt, then each round: the calls, their text results, and their evidence."""
    most = min(CALLS_A_ROUND, case.method.tool_calls)
    instruction = render("investigate", most=most, at=case.request.at)
    messages: list[BaseMessage] = [user(*briefing(case, state, state["evidence"]), instruction)]
    shown, among = list(state["evidence"]), all_evidence(state)
    for uses in state["rounds"]:
        calls = [{"id": use.id, "name": use.name, "args": use.arguments} for use in uses]
        messages.append(AIMessage("", tool_calls=calls))
        for use in uses:
            labels = ", ".join(label_of(piece, among) for piece in use.evidence)
            text = f"{use.result} See {labels}." if labels else use.result
            messages.append(ToolMessage(text, tool_call_id=use.id))
        fresh = [piece for piece in joined(*(use.evidence for use in uses)) if piece not in shown]
        shown += fresh
        # Not every server reads images in a tool message, so they follow in a user message.
        messages += [user(*parts)] if (parts := labelled(case, fresh, among)) else []
    return messages


def use_tools(case: Case, state: State, reply: AIMessage) -> list[ToolUse]:
    """Run a reply's calls within the budgets. A bad call gets a result that says what to fix."""
    tools = {tool.name: tool for tool in tools_of(case)}
    spent = sum(map(len, state["rounds"]))
    calls: list[Mapping[str, Any]] = [*reply.tool_calls, *reply.invalid_tool_calls]
    evidence, uses = all_evidence(state), []
    for call in calls[: min(CALLS_A_ROUND, case.method.tool_calls - spent)]:
        name, readable = call["name"] or "unnamed", isinstance(call["args"], dict)
        arguments = call["args"] if readable else {}
        with case.step("investigate", name) as step:
            step.arguments = arguments
            found: list[Evidence] = []
            if name not in tools:
                step.result = f"Unknown tool. Choose from {', '.join(tools)}."
            elif not readable:
                step.result = "The arguments were not valid JSON. Try again."
            else:
                step.result, found = _run(tools[name], arguments)
            fitting = _within_budget(case, evidence, found)
            if len(fitting) < len(found):
                step.result += " There is no room for all of it; answer with what you have."
        evidence = joined(evidence, fitting)
        spent += 1
        uses.append(
            ToolUse(
                id=f"call{spent:05}",
                name=name,
                arguments=arguments,
                result=step.result,
                evidence=fitting,
            )
        )
    return uses


def _run(tool: BaseTool, arguments: dict[str, Any]) -> tuple[str, list[Evidence]]:
    try:
        message = tool.invoke({"type": "tool_call", "id": "", "name": tool.name, "args": arguments})
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        return f"Wrong arguments. {'; '.join(problems)}.", []
    except InputError as error:
        return str(error), []
    return message.content, message.artifact


def _within_budget(case: Case, have: list[Evidence], found: list[Evidence]) -> list[Evidence]:
    # The opening frames of a preset may alone fill the budget, so tools get a share regardless.
    frames = sum(piece.kind == "frame" for piece in have)
    opening = case.frame_budget if case.method.opening in ("window", "events") else 0
    room = {True: case.frame_budget + opening - frames, False: MOST_LINES - (len(have) - frames)}
    fitting = []
    for piece in found:
        room[piece.kind == "frame"] -= piece not in have
        fitting += [piece] if room[piece.kind == "frame"] >= 0 or piece in have else []
    return fitting
