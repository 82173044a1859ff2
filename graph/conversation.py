"""OASIS's question-and-answer memory: what lets a follow-up say "he" or "the second one"."""

import re
from collections import defaultdict
from collections.abc import Sequence

from backglance.errors import ModelError
from backglance.graph.case import Case
from backglance.graph.contract import Contract
from backglance.graph.results import Answer
from backglance.memory import dialogue
from backglance.memory.evidence import Evidence
from backglance.memory.records import Record
from backglance.memory.words import shorten
from backglance.models.chat import user
from backglance.prompts import quoted, render
from backglance.tools.occurrences import nth

SUMMARY_LENGTH = 1800
# "That" and "one" only where they stand for a thing, and not in "a dog that jumps" or "one dog".
REFERS_BACK = (
    r"\b(?:he|she|they|it|him|her|them|his|its|their|those|then|afterwards|next(?! to))\b"
    r"|\b(?:is|was|does|did|of|in|about|after|before) that\b|\bthat\W*$"
    r"|\b(?:the \w+|that|this|which) one\b"
)
PRONOUN = r"\b(?:he|she|they|it|him|them|that one|that)\b"


def context(case: Case) -> list[str]:
    """The rolling summary, the last turn, and the earlier turn most like this question."""
    turns = _turns(case)
    if not turns:
        return []
    cue = case.lens.query(case.request.question).meaning
    nearest = dialogue.nearest_turn(case.lens.view, case.request.thread, cue) or turns[-1]
    texts = dict.fromkeys([turns[-1].data["summary"], nearest.text, turns[-1].text])
    return ["\n".join(["The conversation so far:", *map(quoted, texts)])]


def picks_one(case: Case) -> bool:
    """Whether the question picks from a list, as "the second one" does."""
    return bool(re.search(r"\bthe \w+ one\b", case.request.question, re.IGNORECASE))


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
    lists = (turn.data["cited"] for turn in reversed(turns) if turn.data["listed"])
    listed: list[list[float]] = next(lists, [])
    if picks_one(case) and (picked := nth(sorted(listed), contract.ordinal)):
        start, end = picked
        changes |= {"start": start, "end": end, "ordinal": 0, "subject": ""}
    elif cited and re.search(r"\b(?:then|next|after(?:wards| that))\b", question):
        changes |= {"start": cited[0][1], "end": cited[0][1] + 8, "relation": "none", "anchor": ""}
    elif cited and re.search(r"\bbefore that\b", question):
        start = max(cited[0][0] - 8, 0.0)
        changes |= {"start": start, "end": cited[0][0], "relation": "none", "anchor": ""}
    return contract.model_copy(update=changes)


def remember(case: Case, answer: Answer, corrections: Sequence[Evidence]) -> None:
    """Store the turn and its corrections for this thread alone, known from the question's time."""
    thread = case.request.thread
    if thread is None or not case.watched.memory.store.card():
        return
    # A note may be corrected on several points, in this question and in earlier ones.
    texts: dict[str, dict[str, Evidence]] = defaultdict(dict)
    for piece in corrections:
        texts[piece.record or ""][piece.text] = piece
    known = dialogue.corrections(case.lens.view, thread)
    records = [
        _correction(case, thread, note, list(pieces.values()))
        for note, pieces in texts.items()
        if note not in known or list(pieces) != [known[note].text]
    ]
    if case.method.dialogue and answer.contract:
        records.append(_turn(case, thread, answer, answer.contract))
    if records:
        dialogue.remember(case.watched.memory, thread, case.watched.run().embedded(records))


def _turns(case: Case) -> list[Record]:
    return dialogue.turns(case.lens.view, case.request.thread) if case.method.dialogue else []


def _correction(case: Case, thread: str, note: str, pieces: Sequence[Evidence]) -> Record:
    return Record(
        id=dialogue.dialogue_id(thread, case.request.at, f"{case.request.id}/{note}"),
        layer="dialogue",
        start=pieces[0].start,
        end=pieces[0].end,
        known_at=case.request.at,
        text=" ".join(piece.text for piece in pieces),
        children=[note],
        data={"kind": "correction"},
    )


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
