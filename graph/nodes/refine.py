"""refine: VideoTapestry's overview → skim → focus, each a round of plan, observe, update, decide.

A small model cannot plan or rewrite, so for it similarity chooses and observations are appended.
"""

from dataclasses import dataclass, field
from functools import cache
from typing import TypedDict

import numpy as np
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime

from backglance.errors import ModelError, ModelUnavailableError
from backglance.graph.briefing import contract_text, question_text, times_of
from backglance.graph.case import Case
from backglance.graph.outline import UNTOLD, Branch, assemble, outline_of, refined
from backglance.graph.state import State
from backglance.memory.evidence import Evidence, frame, joined
from backglance.memory.recent import evenly
from backglance.models.chat import Part, user
from backglance.prompts import render
from backglance.prompts.questions import Decision, Inspection, Update
from backglance.prompts.times import without_times
from backglance.tools.recalling import transcript
from backglance.video.images import grid, shrink

RATES = {"overview": 1, "skim": 1, "focus": 2}  # Frames a second, where the budget allows.
LEVELS = tuple(RATES)
OVERVIEW_FRAMES, CLOSER_FRAMES, GRID = 120, 50, 6
MOST_REFINED = 12


class Round(TypedDict):
    level: str


@dataclass
class Bench:
    """The temporary copy, and the work in hand."""

    case: Case
    contract: str
    instruction: str
    parents: list[Branch]
    chosen: list[Branch] = field(default_factory=list)
    heard: list[Branch] = field(default_factory=list)
    report: str = ""

    @property
    def candidates(self) -> list[Branch]:
        return [child for parent in self.parents for child in parent.children]

    def named(self, names: list[str]) -> list[Branch]:
        return [branch for branch in self.candidates if branch.name in names]

    def nearest(self, among: list[Branch], count: int) -> list[Branch]:
        texts = self.case.models.text_embedder.texts([self.instruction, *(b.text for b in among)])
        return [among[i] for i in sorted(np.argsort(-(texts[1:] @ texts[0]))[:count])]

    def prompt(self, name: str, level: str, branches: list[Branch]) -> str:
        return render(
            name,
            level=level,
            contract=self.contract,
            question=question_text(self.case),
            instruction=self.instruction,
            nodes=[branch.line() for branch in branches],
            report=self.report,
        )


def refine(case: Case, state: State) -> State:
    contract = state["contract"]
    assert contract
    root = outline_of(case.lens, contract.target, case.lens.span(contract.start, contract.end))
    bench = Bench(case, contract_text(case, state), case.request.question, [root])
    _subgraph().invoke({"level": LEVELS[0]}, context=bench)
    found = [
        Evidence(kind="episode", start=branch.span.start, end=branch.span.end, text=branch.text)
        for branch in refined(root)[:MOST_REFINED]
    ]
    outline = "\n".join(["Outline of the video, refined for this question:", *assemble(root)])
    return {"evidence": joined(found, state["evidence"]), "context": [*state["context"], outline]}


def _plan(state: Round, runtime: Runtime[Bench]) -> None:
    bench, case = runtime.context, runtime.context.case
    for parent in bench.parents:
        parent.opened = True
    bench.chosen, bench.heard = [], []
    with case.step("refine", f"{state['level']}.plan") as step:
        if case.capable:
            prompt = bench.prompt("refine_plan", state["level"], bench.candidates)
            reply = case.chat.parse([user(prompt)], Inspection, think=True)
            bench.chosen, bench.heard = bench.named(reply.nodes), bench.named(reply.transcript)
            bench.instruction = reply.instruction or bench.instruction
        bench.chosen = bench.chosen or bench.nearest(bench.candidates, 2)
        bench.heard = (bench.heard or bench.chosen)[:3] if state["level"] == "overview" else []
        step.result = ", ".join(branch.name for branch in bench.chosen)


def _observe(state: Round, runtime: Runtime[Bench]) -> None:
    bench, case = runtime.context, runtime.context.case
    wide = state["level"] == "overview"
    budget = OVERVIEW_FRAMES if wide else CLOSER_FRAMES
    if case.capable:
        budget = min(budget, case.frame_budget * (GRID if wide else 1))
    with case.step("refine", f"{state['level']}.observe") as step:
        parts: list[Part] = []
        for branch in bench.chosen:
            wanted = (branch.span.end - branch.span.start) * RATES[state["level"]]
            count = int(np.clip(wanted, 1, max(budget // len(bench.chosen), 1)))
            branch.seen = [frame(time) for time in evenly(branch.span, count)]
            images = [image for _, image in case.lens.show(branch.seen) if image is not None]
            if wide:
                tiles = [shrink(image, case.lens.frame_size // 3) for image in images]
                images = [grid(tiles[i : i + GRID], 3) for i in range(0, len(tiles), GRID)]
            parts += [f"{branch.name}, {times_of(branch.span.start, branch.span.end)}:", *images]
        said = joined(*(transcript(case.lens, b.span.start, b.span.end)[1] for b in bench.heard))
        prompt = render(
            "refine_observe",
            contract=bench.contract,
            instruction=bench.instruction,
            said=[piece for piece, _ in case.lens.show(said)],
        )
        tokens = 500 if case.capable else 60
        step.result = bench.report = case.chat.text([user(*parts, prompt)], max_tokens=tokens)


def _update(state: Round, runtime: Runtime[Bench]) -> None:
    bench, case = runtime.context, runtime.context.case
    with case.step("refine", f"{state['level']}.update") as step:
        texts = {b.name: f"{bench.report} {b.text.removesuffix(UNTOLD)}" for b in bench.chosen}
        if case.capable:
            prompt = bench.prompt("refine_update", state["level"], bench.chosen)
            try:
                update = case.chat.parse([user(prompt)], Update)
                texts = {one.node: one.text for one in update.rewrites}
            except ModelUnavailableError:
                raise
            except ModelError as error:
                texts, step.result = {}, f"The old text stays: {error}"
        for branch in bench.chosen:
            branch.text = without_times(texts.get(branch.name, "")) or branch.text


def _decide(state: Round, runtime: Runtime[Bench]) -> None:
    bench, case = runtime.context, runtime.context.case
    with case.step("refine", f"{state['level']}.decide") as step:
        deeper: list[Branch] = []
        if state["level"] != LEVELS[-1] and case.capable:
            prompt = bench.prompt("refine_decide", state["level"], bench.candidates)
            reply = case.chat.parse([user(prompt)], Decision, think=True)
            deeper = bench.named(reply.descend)
            bench.instruction = reply.instruction or bench.instruction
        elif state["level"] != LEVELS[-1]:
            deeper = bench.nearest(bench.chosen, 1)
        bench.parents = [branch for branch in deeper if branch.children]
        step.result = ", ".join(branch.name for branch in bench.parents) or "stop"


@cache
def _subgraph() -> CompiledStateGraph[Round, Bench]:
    agent = StateGraph(Round, context_schema=Bench)
    agent.add_sequence(
        [("plan", _plan), ("observe", _observe), ("update", _update), ("decide", _decide)]
    )
    one_round = agent.add_edge(START, "plan").compile(checkpointer=False)

    levels = StateGraph(Round, context_schema=Bench).add_edge(START, LEVELS[0])
    for level, following in zip(LEVELS, [*LEVELS[1:], END], strict=True):

        def work(state: Round, runtime: Runtime[Bench], following: str = following) -> Round:
            one_round.invoke(state, context=runtime.context)
            return {"level": following if runtime.context.parents else END}

        levels.add_node(level, work)
        levels.add_conditional_edges(level, lambda state: state["level"], list({following, END}))
    return levels.compile(checkpointer=False)
