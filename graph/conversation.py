"""OASIS's question-and-answer memory: what lets a follow-up say "he" or "the second one"."""

import json
import re
from collections.abc import Sequence

from backglance.errors import ModelError
from backglance.graph.case import Case
from backglance.graph.contract import Contract
from backglance.graph.results import Answer
from backglance.memory import dialogue
from backglance.memory.records import Record
from backglance.memory.words import shorten
from backglance.models.chat import user
from backglance.prompts import render
from backglance.tools.evidence import Evidence

SUMMARY_LENGTH = 1800
REFERS_BACK = r"\b(?:he|she|they|it|him|her|them|his|its|their|that|those|then|next|one)\b"
PRONOUN = r"\b(?:he|she|they|it|him|them|that one|that)\b"


def context(case: Case) -> list[str]:
    """The rolling summary, the last turn, and the earlier turn most like this question."""
    turns = _turns(case)
    if not turns:
        return []
    cue = case.lens.query(case.request.question).meaning
    nearest = dialogue.nearest_turn(case.lens.view, case.request.thread, cue) or turns[-1]
    texts = dict.fromkeys([turns[-1].data["summary"], nearest.text, turns[-1].text])
    quoted = (json.dumps(text, ensure_ascii=False) for text in texts)
    return ["\n".join(["The conversation so far:", *quoted])]


def followed_up(case: Case, contract: Contract) -> Contract:
    """Point a question that refers back at what the last answer cited."""
    turns, question = _turns(case), case.request.question.lower()
    if not turns or contract.setting or contract.start is not None or contract.scope != "past":
        return contract
    if not re.search(REFERS_BACK, question):
        return contract
    last = Contract.model_validate(turns[-1].data["contract"])
    cited = turns[-1].data["cited"]
    changes: dict[str, object] = {
        "setting": last.setting or last.target,
        "target": re.sub(PRONOUN, lambda _: last.subject or last.target, contract.target, count=1),
    }
    listed = next((t.data["cited"] for t in reversed(turns) if t.data["listed"]), [])
    if re.search(r"\bone\b", question) and contract.ordinal and contract.ordinal <= len(listed):
        start, end = sorted(listed)[contract.ordinal - (contract.ordinal > 0)]
        changes |= {"start": start, "end": end, "ordinal": 0, "subject": ""}
    elif cited and re.search(r"\b(?:then|next|after(?:wards| that))\b", question):
        changes |= {"start": cited[0][1], "end": cited[0][1] + 8, "relation": "none", "anchor": ""}
    elif cited and re.search(r"\bbefore that\b", question):
        start = max(cited[0][0] - 8, 0.0)
        changes |= {"start": start, "end": cited[0][0], "relation": "none", "anchor": ""}
    return contract.model_copy(update=changes)


def remember(case: Case, answer: Answer, corrections: Sequence[Evidence]) -> None:
    """Store the turn and its corrections for this thread alone, known from the question's time."""
    request, thread = case.request, case.request.thread
    if thread is None or not case.footage.memory.store.card():
        return
    records = [
        Record(
            id=dialogue.dialogue_id(thread, request.at, piece.record),
            layer="dialogue",
            start=piece.start,
            end=piece.end,
            known_at=request.at,
            text=piece.text,
            children=[piece.record],
            data={"kind": "correction"},
        )
        for piece in corrections
        if piece.record
    ]
    if case.method.dialogue and answer.contract:
        records.append(_turn(case, thread, answer, answer.contract))
    if records:
        dialogue.remember(case.footage.memory, thread, case.footage.job().embedded(records))


def _turns(case: Case) -> list[Record]:
    return dialogue.turns(case.lens.view, case.request.thread) if case.method.dialogue else []


def _turn(case: Case, thread: str, answer: Answer, contract: Contract) -> Record:
    request = case.request
    text = f"Q: {shorten(request.question, 500)} A: {shorten(answer.text, 500)}"
    earlier = [turn.data["summary"] for turn in _turns(case)[-1:]]
    summary = " ".join([*earlier, text])
    if len(summary) > SUMMARY_LENGTH:
        summary = _condensed(case, earlier[0], answer.text) or summary
    return Record(
        id=dialogue.dialogue_id(thread, request.at, request.id),
        layer="dialogue",
        start=request.at,
        end=request.at,
        known_at=request.at,
        text=text,
        data={
            "kind": "turn",
            "summary": summary[-SUMMARY_LENGTH:],
            "contract": contract.model_dump(),
            "cited": [[citation.start, citation.end] for citation in answer.citations],
            "listed": contract.kind in ("count", "times", "when", "order")
            and len(answer.citations) > 1,
        },
    )


def _condensed(case: Case, summary: str, answer: str) -> str:
    """Empty if the model cannot do it; the oldest turns are then dropped instead."""
    prompt = render("dialogue", summary=summary, question=case.request.question, answer=answer)
    try:
        return case.chat.text([user(prompt)], max_tokens=400) if case.capable else ""
    except ModelError:
        return ""
