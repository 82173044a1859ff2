"""OASIS's question-and-answer memory: what lets a follow-up say "he" or "the second one"."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from backglance.graph.context import NodeContext
from backglance.graph.results import Answer
from backglance.graph.state import State, contract_of
from backglance.memory import dialogue
from backglance.memory.evidence import Evidence
from backglance.memory.records import Record
from backglance.memory.words import shorten

SUMMARY_LENGTH = 1800

Condense = Callable[[NodeContext, str, str], str]


def earlier_turns(context: NodeContext, state: State) -> list[Record]:
    return dialogue.turns(context.reader.view, state["dialogue"]) if context.method.dialogue else []


def remember(context: NodeContext, state: State, answer: Answer, condense: Condense) -> list[str]:
    """Store the turn and its corrections, known from the question's time. Gives their ids."""
    thread, memory = context.request.thread, context.watched.memory
    if thread is None or not memory.store.card():
        return []
    # A note may be corrected on several points.
    corrected: dict[str, list[Evidence]] = defaultdict(list)
    for piece in state["corrections"]:
        corrected[piece.record or ""].append(piece)
    records = [_correction(context, thread, note, pieces) for note, pieces in corrected.items()]
    if context.method.dialogue:
        records.append(_turn(context, state, thread, answer, condense))
    if records:
        dialogue.remember(memory, thread, context.run.embedded(records))
    return [record.id for record in records]


def _id(context: NodeContext, thread: str, text: str) -> str:
    """By content, so that a fork which answers otherwise does not overwrite this one."""
    return dialogue.dialogue_id(thread, context.request.at, f"{context.request.id}/{text}")


def _correction(context: NodeContext, thread: str, note: str, pieces: Sequence[Evidence]) -> Record:
    text = " ".join(dict.fromkeys(piece.text for piece in pieces))
    return Record(
        id=_id(context, thread, f"{note}/{text}"),
        layer="dialogue",
        start=pieces[0].start,
        end=pieces[0].end,
        known_at=context.request.at,
        text=text,
        children=[note],
        data={"kind": "correction"},
    )


def _turn(
    context: NodeContext, state: State, thread: str, answer: Answer, condense: Condense
) -> Record:
    request, contract = context.request, contract_of(state)
    text = f"Q: {shorten(request.question, 500)} A: {shorten(answer.text, 500)}"
    earlier = [turn.data["summary"] for turn in earlier_turns(context, state)[-1:]]
    summary = " ".join([*earlier, text])
    if len(summary) > SUMMARY_LENGTH:
        summary = condense(context, earlier[0], answer.text) or summary
    cited = [[citation.start, citation.end] for citation in answer.citations]
    return Record(
        id=_id(context, thread, f"{text}/{cited}"),
        layer="dialogue",
        start=request.at,
        end=request.at,
        known_at=request.at,
        text=text,
        data={
            "kind": "turn",
            "summary": summary[-SUMMARY_LENGTH:],
            "contract": contract.model_dump(),
            "cited": cited,
            "listed": contract.kind in ("count", "times", "when", "order") and len(cited) > 1,
        },
    )
