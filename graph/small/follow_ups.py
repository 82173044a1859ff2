"""Rules for a question that refers back to the last answer."""

import re
from collections.abc import Sequence

from backglance.graph.contract import Contract
from backglance.graph.small.narrowing import NEXT
from backglance.memory.records import Record
from backglance.memory.scans.occurrences import nth

# "That" and "one" only where they stand for a thing, and not in "a dog that jumps" or "one dog".
REFERS_BACK = (
    r"\b(?:he|she|they|it|him|her|them|his|its|their|those|then|afterwards|next(?! to))\b"
    r"|\b(?:is|was|does|did|of|in|about|after|before) that\b|\bthat\W*$"
    r"|\b(?:the \w+|that|this|which) one\b"
)
PRONOUN = r"\b(?:he|she|they|it|him|them|that one|that)\b"


def followed_up(question: str, turns: Sequence[Record], contract: Contract) -> Contract:
    """Point a question that refers back at what the last answer cited."""
    question = question.lower()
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
    if re.search(r"\bthe \w+ one\b", question) and (
        picked := nth(sorted(listed), contract.ordinal)
    ):
        start, end = picked
        changes |= {"start": start, "end": end, "ordinal": 0, "subject": ""}
    elif cited and re.search(r"\b(?:then|next|after(?:wards| that))\b", question):
        # The other citations of a "when" are its rivals, and those of any other are its parts.
        start = cited[0][1] if last.kind == "when" else max(end for _, end in cited)
        changes |= {"start": start, "end": start + NEXT, "relation": "none", "anchor": ""}
    elif cited and re.search(r"\bbefore that\b", question):
        start = max(cited[0][0] - NEXT, 0.0)
        changes |= {"start": start, "end": cited[0][0], "relation": "none", "anchor": ""}
    return contract.model_copy(update=changes)
