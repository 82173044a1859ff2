"""Answers from a talk's own words, quoted whole: a range, a speaker, an outline or a passage."""

import re
from collections.abc import Callable

from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.small.rules import ADVICE
from backglance.graph.small.solvers.passages import from_passages, sentences_on
from backglance.graph.small.solvers.slides import asks_for_slides, from_slides
from backglance.graph.small.solvers.words import (
    MOST_PARTS,
    WORDY,
    fill_most,
    has_kin,
    is_talk,
    is_unseeable,
    quotation,
    quoting_all,
    slides_in,
    spoken_by,
    talked_of,
    topics_in,
    with_setting,
)
from backglance.graph.state import Finding
from backglance.memory.evidence import Evidence, from_record
from backglance.memory.passages import joined, merged, of_slide
from backglance.memory.records import Span
from backglance.memory.transcript import spoken_in
from backglance.memory.words import terms
from backglance.video.clock import clock

Solver = Callable[[NodeContext, Contract, Span], Finding]

MOST_SENTENCES, MOST_KEYS, AT_AN_END = 120, 6, 3
PART = r"\b(?:part|section|bit|says?|said) (?:on|about) (.+)"
# Any other word of a request for a summary, if the talk uses it too, names a part of the talk.
OF_THE_WHOLE = set(
    terms("""summary summarize summarise sum recap overview describe main key idea topic cover
    happen whole short brief quick sentence course class lesson meeting tutorial today""")
)
SEEN = r"\b(?:colou?r|wear\w*|hold\w*|carry\w*|doing|see|seen|visible|happening|appear\w*)\b"


def words_first(solver: Solver) -> Solver:
    """The solver is left what the words do not answer, and any choice but of a time."""

    def solve(context: NodeContext, contract: Contract, scene: Span) -> Finding:
        if contract.scope == "future" or (context.request.options and contract.kind != "when"):
            return solver(context, contract, scene)
        span = (
            scene if contract.scope == "now" or contract.setting else context.asked_span(contract)
        )
        with context.step("investigate", words=contract.target):
            of_slides = asks_for_slides(contract)
            quote = (from_slides if of_slides else _quote)(context, contract, span)
            context.show(quote.evidence if quote else [])
        if quote and (of_slides or quote.status != "unsure"):
            return quote
        # A small model that is left to read a picture without the answer on it makes one up.
        if quote and (is_unseeable(contract) or contract.kind in WORDY):
            return quote
        other = solver(context, contract, scene)
        # A slide fills the picture, so a scan overlooks what is beside it.
        paged = fill_most(slides_in(context, span), span)
        if other.status == "not_found" and contract.kind != "said" and (quote or paged):
            doubt = {"status": "unsure", "text": f"I could not tell. {other.text}", "count": None}
            return quote or other.model_copy(update=doubt)
        # In a talk the passages have had their chance, and a word that matches is luck.
        worded = contract.kind in ("said", "written") and not other.text
        if worded and not context.request.options and is_talk(context, span):
            other = other.model_copy(update={"guess": True})
        return quote if quote and (other.guess or other.status == "unsure") else other

    return solve


def is_about_speech(contract: Contract) -> bool:
    """A bullet "says" things too."""
    return contract.kind == "said" and not asks_for_slides(contract)


def _quote(context: NodeContext, contract: Contract, span: Span) -> Finding | None:
    question, subject = with_setting(contract), talked_of(contract.target)
    if contract.kind == "summary" and not (subject and question.startswith(("explain", "define"))):
        return _summary(context, contract, span)
    if contract.kind == "said" and not subject:
        return _all_said(context, span, contract.ordinal)
    if contract.kind == "said" and (spoken := _by_speaker(context, span, question, subject)):
        return spoken
    if contract.kind == "direction" or contract.events or contract.scope == "now":
        return None
    if contract.kind == "times" and not re.search(ADVICE, question):
        return None
    if contract.kind == "count" and contract.start is not None:  # At a time, it is in the picture.
        return None
    if contract.kind != "said" and re.search(SEEN, question):
        return None
    return from_passages(context, contract, span, subject)


def _summary(context: NodeContext, contract: Contract, span: Span) -> Finding | None:
    """The outline of the whole is no answer about one part of it."""
    named = re.search(PART, contract.question)
    topic = talked_of(named[1]) if named else []
    if found := sentences_on(context, span, topic, []):
        return quoting_all(merged(found))
    part = _beside_anchor(context, contract, span) if contract.anchor else span
    if not part or not (outline := _outline(context, part)):
        return None
    own = set(talked_of(contract.target)) - OF_THE_WHOLE - set(terms(contract.anchor))
    heard = (terms(line.text) for line in spoken_in(context.reader.view, part))
    narrower = bool(topic) or any(map(own.intersection, heard))
    return outline.model_copy(update={"guess": narrower})


def _beside_anchor(context: NodeContext, contract: Contract, span: Span) -> Span | None:
    """What comes after, or before, the first sentence that names the event."""
    if contract.relation == "during":
        return None
    if not (found := sentences_on(context, span, talked_of(contract.anchor), [])):
        return None
    line = found[0].lines[0]
    return (
        Span(line.end, span.end) if contract.relation == "after" else Span(span.start, line.start)
    )


def _all_said(context: NodeContext, span: Span, ordinal: int) -> Finding | None:
    if not (lines := spoken_in(context.reader.view, span)):
        return None
    lines = {1: lines[:AT_AN_END], -1: lines[-AT_AN_END:]}.get(ordinal, lines)
    piece = joined(lines[:MOST_SENTENCES])
    rest = f"This is only up to {clock(piece.end)}; `backglance transcript` gives all of it."
    return Finding(
        text=quotation(piece), evidence=[piece], notes=[rest] * (len(lines) > MOST_SENTENCES)
    )


def _by_speaker(
    context: NodeContext, span: Span, question: str, subject: list[str]
) -> Finding | None:
    """For "what did the chair say"."""
    if not question.startswith("what ") or not (own := spoken_by(context, span, question)):
        return None
    topic = [term for term in subject if term not in terms(own[0].data["speaker"])]
    lines = [line for line in own if all(has_kin(term, terms(line.text)) for term in topic)]
    found = quoting_all(list(map(from_record, lines or own)))
    doubt = {"text": f"I found no clear answer in their words.\n{found.text}", "status": "unsure"}
    return found if lines else found.model_copy(update=doubt)


def _outline(context: NodeContext, span: Span) -> Finding | None:
    """Each topic with its slide and its key sentences, if topics fill most of the range."""
    if not fill_most(found := topics_in(context, span), span):
        return None
    pieces: list[Evidence] = []
    few = len(spoken_in(context.reader.view, span)) <= MOST_KEYS
    for topic in found[:: -(-len(found) // MOST_PARTS)]:
        lines = topic.said if few else topic.keys
        keys = [key for key in lines if key.end > span.start and key.start < span.end]
        if topic.slide:  # One that is passed over in silence is only named.
            minor = not topic.said and any(one.said for one in found)
            pieces.append(of_slide(topic.slide.model_copy(update={"points": []} if minor else {})))
        pieces += map(from_record, keys[:: -(-len(found) * len(keys) // MOST_KEYS) or 1])
    more = [f"These are some of {len(found)} topics; a recap has all."] * (len(found) > MOST_PARTS)
    return quoting_all(pieces).model_copy(update={"notes": more}) if pieces else None
