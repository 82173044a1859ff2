"""A question that refers back: what its pronoun stands for, and where the last answer was."""

import re

import numpy as np

from backglance.graph.contract import Contract
from backglance.graph.small.grammar import ASKING, SOMEONE, direct, things_in
from backglance.graph.small.narrowing import NEXT
from backglance.graph.small.rules import TALKING
from backglance.memory.records import Record
from backglance.memory.scans.occurrences import nth
from backglance.memory.tracks.matching import read_sought
from backglance.models.embedders import TextEmbedder

# "That" and "one" only where they stand for a thing, and not in "a dog that jumps" or "one dog".
REFERS_BACK = (
    r"\b(?:he|she|they|it|him|her|them|his|its|their|those|then|afterwards|next(?! to))\b"
    r"|\b(?:is|was|does|did|of|in|about|after|before) that\b|\bthat\W*$"
    r"|\b(?:the \w+|that|this|which) one\b"
)
PERSON, THING = r"\b(?:he|she|they|him|them)\b", r"\b(?:it|they|them|that one)\b"
WHEN_TOLD = (
    rf"^when (?:\w+ ){{1,3}}(?:(?:that|this|it) (?:{TALKING})|(?:{TALKING}) (?:that|this|it))$"
)
# An "it" that stands for nothing.
DUMMY_IT = (
    r"\bit (?:true|rain|snow|takes?\b|(?:still |very )?(?:dark|light|day|night|sunny|cloudy|foggy"
    r"|windy|wet|busy|possible|indoors|outdoors))|\btime is it\b"
)


def completed(embedder: TextEmbedder, question: str, last: Contract) -> str:
    """The last question's words in one that is only "and the van?" or "when is that said?"."""
    if re.search(WHEN_TOLD, direct(question)):
        return f"when do they talk about {last.target}"
    short = re.match(r"(?:(?:and )?(?:what|how) about|and)\b ?(.*?)\W*$", question, re.IGNORECASE)
    if not short or not last.question or re.match(ASKING, short[1], re.IGNORECASE):
        return ""
    asked = re.sub(SOMEONE, "a person", last.question)
    if not short[1] or not (things := [one for one in things_in(asked) if one in asked]):
        return "" if short[1] else asked  # Only its time range was new.
    new, *old = embedder.texts([short[1], *things])
    replaced = re.escape(things[int(np.argmax(np.array(old) @ new))])
    return re.sub(rf"\b(?:(?:an?|the) )?{replaced}", lambda _: short[1], asked, count=1)


def without_pronoun(question: str, last: Contract) -> str:
    """The question with the last one's subject in place of its pronoun."""
    if not last.subject or re.search(DUMMY_IT, question, re.IGNORECASE):
        return question
    sought = read_sought(last.question, [])
    person = read_sought(last.subject, []).labels == ("person",)
    name = sought.looks if person and sought.looks else last.subject
    rank = re.search(rf"\bthe (first|second|third|last) (?={re.escape(name)})", last.question)
    name = f"{rank[0] if rank else 'the '}{name}"
    found = re.search(PERSON if person else THING, question, re.IGNORECASE)
    if not found or things_in(question[: found.start()].lower()):  # "The dog and its ball."
        return question
    return question[: found.start()] + name + question[found.end() :]


def followed_up(question: str, turns: list[Record], contract: Contract) -> Contract:
    """Point a question that refers back at what the last answer cited."""
    question = question.lower()
    if not turns or contract.setting or contract.start is not None or contract.scope != "past":
        return contract
    if not re.search(REFERS_BACK, question):
        return contract
    last = Contract.model_validate(turns[-1].data["contract"])
    cited = turns[-1].data["cited"]
    changes: dict[str, object] = {"setting": last.setting or last.target}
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
