"""What the answers from a talk share: reading the question, and quoting."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.small.grammar import FILM, ORDINAL
from backglance.graph.small.rules import ADVICE, SURFACES, TALKING
from backglance.graph.state import Finding
from backglance.memory.evidence import Evidence
from backglance.memory.records import Record, Span
from backglance.memory.slides import Slide
from backglance.memory.topics import Topic
from backglance.memory.tracks.matching import read_sought
from backglance.memory.transcript import spoken_in
from backglance.memory.words import first_few, stretch, terms

MOST_PARTS = 20
# Words about the asking, which name no subject.
ASKING = (
    rf"\b(?:{TALKING}|{FILM}|{ORDINAL}|anything|everything|exactly|speaker|lecture\w*|presenter"
    r"|very|things?|gets?|slides?|bullets?|points?|list|show\w*|read|written|text|words?|give)\b"
)
PRINTED = r"\b(?:written|printed|named?(?= on (?:the )?screen))\b"
IN_VIEW = (
    r"^(?:(?:is|are|was|were) (?:there (?!going)|(?:s?he|they|the \w+) (?!going)\w+ing\b)"
    r"|where (?:is|are) the)|\b(?:[io]n (?:the )?(?:picture|frame|shot|background|view|screen))\b"
)
WORDY = ("look", "written")


def is_told(contract: Contract) -> bool:
    """Whether it asks about what somebody says, which no picture shows."""
    talking = re.search(rf"\b(?:{TALKING})\b", contract.question)
    return contract.kind == "said" or (contract.kind != "written" and bool(talking))


def is_unseeable(contract: Contract) -> bool:
    """Whether it asks what is said, or what to do. No picture shows either."""
    return is_told(contract) or bool(re.search(ADVICE, contract.question))


def is_shown(contract: Contract) -> bool:
    """Whether it asks about words on the screen."""
    surface = re.search(rf"\b(?:{SURFACES})\b", contract.target)
    return bool(surface or re.search(PRINTED, contract.question))


def is_pictured(context: NodeContext, contract: Contract, span: Span) -> bool:
    """Whether pictures answer it better than words. In a talk, few questions are about them."""
    question = contract.question
    if is_unseeable(contract):
        return False
    if contract.kind in WORDY:
        return bool(re.match(r"where (?:is|are) the", question))
    seen = re.search(IN_VIEW, question) or is_tracked(contract)
    return bool(seen) or not is_talk(context, span)


def is_garbled(contract: Contract) -> bool:
    """Whether its translation is doubtful."""
    return contract.translated and bool(contract.doubt)


def is_tracked(contract: Contract) -> bool:
    return bool(read_sought(contract.subject, []).labels)


def is_worded(context: NodeContext, contract: Contract, span: Span) -> bool:
    """Whether only words are likely to answer it."""
    if is_told(contract) or contract.kind == "written":
        return True
    return not is_pictured(context, contract, span) and is_talk(context, span)


def with_setting(contract: Contract) -> str:
    return (
        f"{contract.question} in {contract.setting.lower()}"
        if contract.setting
        else contract.question
    )


def talked_of(text: str) -> list[str]:
    """What is talked of, without whoever talks of it."""
    clauses = re.split(rf"\b(?:{TALKING})\b", text, maxsplit=1)
    return terms(re.sub(ASKING, "", clauses[-1])) or terms(re.sub(ASKING, "", text))


def spoken_by(context: NodeContext, span: Span, question: str) -> list[Record]:
    """The lines of the speaker who is asked about, where subtitles name them."""
    who = re.search(
        rf"\b(?:did|does|do|has) (?:the )?(.+?) (?:ever |first |last )?(?:{TALKING})\b", question
    )
    name = set(terms(who[1])) if who else None
    said = spoken_in(context.reader.view, span) if name else []
    return [line for line in said if name and name <= set(terms(line.data.get("speaker", "")))]


def has_kin(term: str, others: list[str]) -> bool:
    """The word, a longer form of it, or a misspelling: "tamp" finds "tamper"."""
    if term in others or len(term) <= 3:
        return term in others
    misspelt = len(term) > 6 and get_close_matches(term, others, 1, 0.88)
    return bool(misspelt) or any(one.startswith(term) for one in others)


def slides_in(context: NodeContext, span: Span) -> list[Slide]:
    return [
        slide
        for slide in context.reader.slides
        if any(one.start <= span.end and one.end > span.start for one in slide.showings)
    ]


def topics_in(context: NodeContext, span: Span) -> list[Topic]:
    return [t for t in context.reader.topics if t.start < span.end and t.end > span.start]


def fill_most(parts: Sequence[Slide | Topic], span: Span) -> bool:
    """Whether they take up most of the span."""
    lengths = (max(min(one.end, span.end) - max(one.start, span.start), 0) for one in parts)
    return 2 * sum(lengths) > span.end - span.start


def is_talk(context: NodeContext, span: Span) -> bool:
    return fill_most(topics_in(context, span), span)


def quoting_all(pieces: list[Evidence]) -> Finding:
    lines = first_few(list(map(quotation, pieces)), 2 * MOST_PARTS, "places")
    return Finding(text="\n".join(lines), evidence=pieces[: 2 * MOST_PARTS])


def quotation(piece: Evidence) -> str:
    source = "Said" if piece.kind == "speech" else "On screen"
    return f"{source} {stretch(piece.span)}: “{piece.text}”"
