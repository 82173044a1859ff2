"""refine: VideoTapestry's overview → skim → focus, each as plan, observe, update and decide."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph

from backglance.graph.context import NodeContext, RunContext
from backglance.graph.refine.agent import LEVELS, Refiner, RefineState, Round, candidates, nearest
from backglance.graph.refine.outline import lines_of, outline_of, refined
from backglance.graph.state import State, contract_of
from backglance.memory.evidence import Evidence, dedupe, frame
from backglance.memory.recent import evenly
from backglance.models.chat import user
from backglance.prompts import compose
from backglance.video.clock import times_of
from backglance.video.images import grid, shrink

RATES = {"overview": 1, "skim": 1, "focus": 2}  # Frames a second, where the budget allows.
OVERVIEW_FRAMES, CLOSER_FRAMES, GRID = 120, 50, 6
MOST_HEARD, MOST_REFINED = 3, 12


def build_refine(node: Callable[[Any], Any]) -> CompiledStateGraph[Any, RunContext, Any, Any]:
    """`node` gives a step its context and refiner."""
    graph = StateGraph(RefineState, RunContext, input_schema=State, output_schema=State)
    for work in (outline, plan, observe, update, decide, assemble):
        graph.add_node(work.__name__, node(work), input_schema=RefineState)
    for pair in [(START, "outline"), ("outline", "plan"), ("plan", "observe")]:
        graph.add_edge(*pair)
    graph.add_edge("observe", "update").add_edge("update", "decide").add_edge("assemble", END)
    graph.add_conditional_edges("decide", after_decide)
    return graph.compile(name="refine")


def outline(context: NodeContext, refiner: Refiner, state: RefineState) -> RefineState:
    contract = contract_of(state)
    tree = outline_of(context.reader, contract.target, context.asked_span(contract))
    first = Round(level=LEVELS[0], instruction=context.request.question, parents=[tree.name])
    return {"tree": tree, "round": first}


def plan(context: NodeContext, refiner: Refiner, state: RefineState) -> RefineState:
    tree, level = state["tree"].model_copy(deep=True), state["round"].level
    for parent in tree.named(state["round"].parents):
        parent.opened = True
    with context.step("refine", f"{level}.plan") as step:
        planned, offered = refiner.choose(context, state), candidates(state)
        names = [branch.name for branch in offered if branch.name in planned.chosen]
        names = names or nearest(context, planned.instruction, offered, 2)
        heard = [branch.name for branch in offered if branch.name in planned.heard] or names
        step.result = ", ".join(names)
    heard = heard[:MOST_HEARD] if level == LEVELS[0] else []
    return {"tree": tree, "round": planned.model_copy(update={"chosen": names, "heard": heard})}


def observe(context: NodeContext, refiner: Refiner, state: RefineState) -> RefineState:
    tree, current = state["tree"].model_copy(deep=True), state["round"]
    wide, pictures = current.level == LEVELS[0], refiner.most_pictures(context)
    budget = min(OVERVIEW_FRAMES, pictures * GRID) if wide else min(CLOSER_FRAMES, pictures)
    size = context.method.frame_size if wide else context.method.size_for(budget)
    spoken = (
        context.call("refine", "transcript", start=b.span.start, end=b.span.end).evidence
        for b in tree.named(current.heard)
    )
    said = dedupe(*spoken)
    with context.step("refine", f"{current.level}.observe") as step:
        stretches = []
        for branch in tree.named(current.chosen):
            wanted = (branch.span.end - branch.span.start) * RATES[current.level]
            count = int(np.clip(wanted, 1, max(budget // len(current.chosen), 1)))
            branch.seen = True
            shown = context.show(list(map(frame, evenly(branch.span, count))), size)
            images = [image for _, image in shown if image is not None]
            if wide:
                tiles = [shrink(image, size // 3) for image in images]
                images = [grid(tiles[i : i + GRID], 3) for i in range(0, len(tiles), GRID)]
            stretches.append(
                (f"{branch.name}, {times_of(branch.span.start, branch.span.end)}", images)
            )
        prompt = compose(
            "refine_observe",
            stretches=stretches,
            contract=context.contract_text(contract_of(state)),
            instruction=current.instruction,
            said=[piece for piece, _ in context.show(said)],
        )
        step.result = context.chat.text([user(*prompt)], max_tokens=refiner.report_tokens)
    return {"tree": tree, "round": current.model_copy(update={"report": step.result})}


def update(context: NodeContext, refiner: Refiner, state: RefineState) -> RefineState:
    tree = state["tree"].model_copy(deep=True)
    with context.step("refine", f"{state['round'].level}.update"):
        texts = refiner.rewrite(context, state)
    for branch in tree.named(state["round"].chosen):
        branch.text = texts.get(branch.name, "").strip() or branch.text
    return {"tree": tree}


def decide(context: NodeContext, refiner: Refiner, state: RefineState) -> RefineState:
    level, parents, instruction = state["round"].level, [], ""
    with context.step("refine", f"{level}.decide") as step:
        if level != LEVELS[-1]:
            names, instruction = refiner.descend(context, state)
            parents = [b.name for b in candidates(state) if b.name in names and b.children]
            level = LEVELS[LEVELS.index(level) + 1]
        step.result = ", ".join(parents) or "stop"
    instruction = instruction or state["round"].instruction
    return {"round": Round(level=level, instruction=instruction, parents=parents)}


def after_decide(state: RefineState) -> Literal["plan", "assemble"]:
    return "plan" if state["round"].parents else "assemble"


def assemble(context: NodeContext, refiner: Refiner, state: RefineState) -> RefineState:
    found = [
        Evidence(kind="episode", start=branch.span.start, end=branch.span.end, text=branch.text)
        for branch in refined(state["tree"])[:MOST_REFINED]
    ]
    return {"evidence": dedupe(found, state["evidence"]), "outline": lines_of(state["tree"])}
