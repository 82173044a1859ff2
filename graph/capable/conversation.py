"""One conversation, which the model ends by answering.

Each request is the one before with a turn added, so a server's prefix cache holds all the rest.
"""

import re
from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.tools import BaseTool, StructuredTool
from pydantic import ValidationError

from backglance.graph.capable.history import background
from backglance.graph.capable.labels import LABEL, cited, label_all, rows, with_times
from backglance.graph.context import NodeContext
from backglance.graph.presets import CALLS_A_TURN
from backglance.graph.state import Finding, State, ToolCall, Turn, calls_spent, contract_of
from backglance.memory.evidence import KINDS, Evidence, dedupe, frame
from backglance.memory.records import Layer
from backglance.models.chat import user
from backglance.models.chat.fitting import BYTES_PER_TOKEN, Loss, losses, weigh
from backglance.models.messages import ECHO, PIXELS_PER_TOKEN, with_note
from backglance.prompts import compose, render
from backglance.prompts.questions import Verdict
from backglance.tools.kit import toolkit

ANSWER = StructuredTool(name="answer", description=Verdict.__doc__ or "", args_schema=Verdict)
WORDED: dict[Layer, str] = {
    "speech": "speech",
    "screen_text": "screen text",
    "observations": "notes",
}
FILLED = 0.75  # The share of the context that turns may take. The rest is for tools and replies.
LABEL_TOKENS = 12
ANSWER_TOKENS = 2048
MOST_REPEATS, MOST_LISTED = 2, 8


def take_turn(context: NodeContext, state: State) -> State:
    """Give the model what is new. It calls tools, which have yet to run, or it answers."""
    earlier = state["turns"]
    turn = _next_turn(context, state) if earlier else _first_turn(context, state)
    with context.step("investigate") as step, losses() as lost:
        context.show(list(turn.evidence.values()), turn.frame_size)
        messages, verdict, made = _messages(context, [*earlier, turn]), None, []
        if may_call_tools(context, earlier):
            tools: list[BaseTool] = [*toolkit(context.reader, context.method.tools), ANSWER]
            reply = context.chat.call_tools(messages, tools, max_tokens=ANSWER_TOKENS, think=True)
            made = _made(reply, earlier)
            turn.said, (turn.calls, verdict) = reply.text, _read(made)
        if not turn.calls:
            verdict = verdict or _ask_for_verdict(context, messages, turn.said)
            given = verdict.model_dump(exclude_defaults=True)
            id_ = made[0].id if made else _id(earlier, 0)
            turn.calls = [
                ToolCall(id=id_, name=ANSWER.name, arguments=given, result="Checking it.")
            ]
        step.result = verdict.text if verdict else ", ".join(call.name for call in turn.calls)
    turns = [*earlier, turn]
    finding = _finding(context, verdict, turns, lost) if verdict else None
    return {"turns": turns, "evidence": [], "finding": finding}


def may_call_tools(context: NodeContext, turns: Sequence[Turn]) -> bool:
    made = [[(call.name, call.arguments) for call in turn.calls] for turn in turns]
    stuck = made and made.count(made[-1]) > MOST_REPEATS
    spent = calls_spent(turns)
    return bool(context.method.tools) and spent < context.method.tool_calls and not stuck


def given_evidence(turns: Sequence[Turn]) -> dict[str, Evidence]:
    return {label: piece for turn in turns for label, piece in turn.evidence.items()}


def _first_turn(context: NodeContext, state: State) -> Turn:
    contract, method = contract_of(state), context.method
    lead = render(
        "instructions",
        tools=method.tools,
        most=min(CALLS_A_TURN, method.tool_calls),
        options=context.request.options,
        zones=context.reader.view.zones,
        background=background(context, state),
    )
    evidence, size = _available(context, label_all(_plain(state["evidence"]), {}))
    if method.opening == "located":  # A preset's own opening is kept whole, and tiled if need be.
        evidence = _fitting(context, [], evidence, size)
    view, span = context.reader.view, context.asked_span(contract)
    gaps = view.unseen(span)[:MOST_LISTED]
    excerpts = [
        name
        for layer, name in WORDED.items()
        if layer in method.layers
        and len({p.record for p in evidence.values() if p.kind == KINDS[layer]})
        < (~view[layer].blank[view[layer].within(span)]).sum()
    ]
    feedback = render(
        "feedback", repeated=[], skipped=0, excerpts=excerpts, gaps=gaps, needs=state["attempted"]
    )
    closing = [feedback, context.contract_text(contract), context.question_text()]
    return Turn(
        lead=lead, evidence=evidence, frame_size=size, text="\n".join(filter(None, closing))
    )


def _next_turn(context: NodeContext, state: State) -> Turn:
    """The tools' evidence, less what has been shown as large or has no room; and what is amiss."""
    turns = state["turns"]
    offered, size = _available(context, label_all(_plain(state["evidence"]), given_evidence(turns)))
    repeated = [
        label
        for label, piece in offered.items()
        if any(
            label in t.evidence and (t.frame_size >= size or not piece.is_picture) for t in turns
        )
    ]
    fresh = {label: piece for label, piece in offered.items() if label not in repeated}
    evidence = _fitting(context, turns, fresh, size)
    replayed = [need for need in state["attempted"][-1:] if need.kind == "pixels"]
    text = render(
        "feedback",
        repeated=repeated[:MOST_LISTED],
        skipped=len(fresh) - len(evidence),
        excerpts=[],
        gaps=[],
        needs=[*replayed, *(need for need in state["needs"] if need.open)],
    )
    incomplete = any(p.kind == "sighting" for label, p in fresh.items() if label not in evidence)
    return Turn(evidence=evidence, frame_size=size, text=text, incomplete=incomplete)


def _plain(evidence: list[Evidence]) -> list[Evidence]:
    """A picture stands for its own moment. Any span or box that code gave it is unconfirmed."""
    return dedupe(
        [
            frame(p.moment).model_copy(update={"zoom": p.zoom})
            if p.is_picture and not p.marks
            else p
            for p in evidence
        ]
    )


def _available(
    context: NodeContext, labelled: Mapping[str, Evidence]
) -> tuple[dict[str, Evidence], int]:
    """The pieces whose footage is still there, and the size for their pictures."""
    size = context.method.size_for(sum(piece.is_picture for piece in labelled.values()))
    there = [piece for piece, _ in context.reader.with_pixels(list(labelled.values()), size)]
    return {label: piece for label, piece in labelled.items() if piece in there}, size


def _fitting(
    context: NodeContext, turns: Sequence[Turn], fresh: Mapping[str, Evidence], size: int
) -> dict[str, Evidence]:
    tokens = FILLED * context.chat.context - weigh(_messages(context, turns))
    frames = min(context.method.most_frames, context.chat.max_images or context.method.most_frames)
    frames -= sum(piece.is_picture for turn in turns for piece in turn.evidence.values())
    fitting = {}
    shown = context.reader.with_pixels(list(fresh.values()), size)
    for label, piece, _, image in rows(context.reader.source, fresh, shown):
        cost = LABEL_TOKENS + len(piece.text.encode()) / BYTES_PER_TOKEN
        cost += 0 if image is None else image.shape[0] * image.shape[1] / PIXELS_PER_TOKEN
        if cost <= tokens and piece.is_picture <= max(frames, 0):
            fitting[label], tokens, frames = piece, tokens - cost, frames - piece.is_picture
    return fitting


def _messages(context: NodeContext, turns: Sequence[Turn]) -> list[BaseMessage]:
    messages: list[BaseMessage] = []
    for turn in turns:
        shown = context.reader.with_pixels(list(turn.evidence.values()), turn.frame_size)
        evidence = rows(context.reader.source, turn.evidence, shown)
        # Not every server reads images in a tool message, so evidence follows in a user message.
        if parts := compose("turn", lead=turn.lead, evidence=evidence, text=turn.text):
            messages.append(user(*parts))
        if turn.calls:
            calls = [{"id": c.id, "name": c.name, "args": c.arguments or {}} for c in turn.calls]
            messages.append(AIMessage(turn.said, tool_calls=calls))
            messages += [ToolMessage(call.result, tool_call_id=call.id) for call in turn.calls]
    return messages


def _made(reply: AIMessage, earlier: Sequence[Turn]) -> list[ToolCall]:
    made: list[Mapping[str, Any]] = [*reply.tool_calls, *reply.invalid_tool_calls]
    return [
        ToolCall(
            id=_id(earlier, number, call["id"] or ""),
            name=call["name"] or "unnamed",
            arguments=call["args"] if isinstance(call["args"], dict) else None,
        )
        for number, call in enumerate(made)
    ]


def _read(made: list[ToolCall]) -> tuple[list[ToolCall], Verdict | None]:
    """The reply's calls, or its answer. An answer beside other calls has not seen their results."""
    calls = [call for call in made if call.name != ANSWER.name]
    try:
        return calls, Verdict.model_validate(made[0].arguments) if made and not calls else None
    except ValidationError:
        return calls, None


def _id(earlier: Sequence[Turn], number: int, given: str = "") -> str:
    """Some templates demand nine letters and digits. What the server wants back stays with it."""
    return f"call{len(earlier):03}{number:02}" + "".join(given.partition(ECHO)[1:])


def _ask_for_verdict(context: NodeContext, messages: list[BaseMessage], said: str) -> Verdict:
    """For a model that may not call tools, or that ended in plain words."""
    request = with_note([*messages, AIMessage(said)] if said else messages, render("answer"))
    return context.chat.parse(request, Verdict, max_tokens=ANSWER_TOKENS, think=True)


def _finding(context: NodeContext, verdict: Verdict, turns: Sequence[Turn], lost: Loss) -> Finding:
    pictures = [label for t in turns for label, piece in t.evidence.items() if piece.is_picture]
    spoilt = {label for place, label in enumerate(pictures) if place in lost.tiled}
    spoilt |= set(LABEL.findall(lost.cut))
    citable = {label: p for label, p in given_evidence(turns).items() if label not in spoilt}
    evidence, unknown = cited(verdict.evidence, citable)
    in_text, unknown_in_text = cited([verdict.text], citable)
    evidence += [p for p in in_text if not any(o.start <= p.start <= o.end for o in evidence)]
    return Finding(
        text=with_times(verdict.text, citable),
        status=verdict.status,
        evidence=evidence,
        count=verdict.count,
        scores=_scores(verdict.choice or "", context.request.options),
        unknown_labels=list(dict.fromkeys([*unknown, *unknown_in_text])),
        spoilt_labels=sorted(spoilt),
        says_never=verdict.says_never,
    )


def _scores(choice: str, options: Sequence[str]) -> list[float] | None:
    """The choice is a letter, or an option's own words. None if it is neither."""
    lettered = re.match(r"\(?([A-Za-z])(?:[).:]|$)", choice.strip())
    scores = [
        float(lettered[1].upper() == letter if lettered else choice.casefold() == option.casefold())
        for letter, option in zip(ascii_uppercase, options, strict=False)
    ]
    return scores if any(scores) else None
