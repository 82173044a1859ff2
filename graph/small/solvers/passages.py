"""The passage that answers: a reranker finds those on the subject, and a judge reads them."""

import re
from collections.abc import Callable
from functools import partial

from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.small.grammar import ORDINAL, is_yes_or_no
from backglance.graph.small.rules import PRESENTING, SURFACES, TALKING
from backglance.graph.small.solvers.words import (
    ASKING,
    has_kin,
    is_talk,
    is_told,
    quotation,
    quoting_all,
    slides_in,
    spoken_by,
    with_setting,
)
from backglance.graph.state import Finding
from backglance.memory.evidence import Evidence, dedupe, from_record
from backglance.memory.passages import (
    Passage,
    holds_answer,
    joined,
    mentions_topic,
    merged,
    passages,
)
from backglance.memory.records import Record, Span
from backglance.memory.scans.occurrences import nth
from backglance.memory.tracks.matching import NEGATION
from backglance.memory.transcript import spoken_in
from backglance.memory.words import stretch, terms

# The reranker's log-odds that a passage is on the subject: from which it is judged though it is no
# talk, is judged though a picture could answer, and bears on a yes or no about the picture.
FAINT, RELATED, PLAIN = -7.0, -4.0, 3.5
# The judge's log-odds that it holds the answer: that it does not, does, and does beyond doubt.
LACKS, HOLDS, CLEAR = -2.0, 0.0, 2.0
JUDGED = 8
UNLIKE = 0.45  # The likeness under which a sentence's meaning is about other things.
FOLLOWS = 2.0  # Seconds of pause.
CLOSEST = "I found no clear answer. The closest:"
PRINTED = r"\b(?:written|printed)\b"
# It asks whether a topic or a few words come up, and not whether something is claimed.
TOUCHING = (
    r"\b(?:about|mention\w*|discuss\w*|(?:comes?|came|brings?|brought) up)\b"
    r"|\bsays? (?:[\"“'].+|\S+(?: \S+)?)$"
)
TOPIC = (
    rf"\b(?:{TALKING})\b(?: (?:anything|something))?(?: (?:about|of|on|that))? (?!about)(.{{3,}})"
)


def from_passages(
    context: NodeContext, contract: Contract, span: Span, subject: list[str]
) -> Finding | None:
    """The passages that answer, or else, in a talk, the closest one as a guess."""
    question, told = with_setting(contract), is_told(contract)
    own = spoken_by(context, span, question)
    presented = _is_shown(contract) or re.search(rf"\b(?:{PRESENTING}|can|must)\b", question)
    timed = contract.kind == "when" and bool(told or presented) and "how long" not in question
    topical = told and (timed or re.match(rf"(?!who|why|how|which).*(?:{TOUCHING})", question))
    if topical and (mentions := _mentions(context, span, subject, own)):
        if not timed:
            return _affirmed(question, quoting_all(merged(mentions)))
        lines = [from_record(one.lines[0]) for one in mentions]
        picked = nth(lines, contract.ordinal) if contract.ordinal not in (0, 1) else None
        return quoting_all([picked] if picked else lines)
    if not (ranked := _ranked(context, contract, span)):
        return None
    if topical and (topic := re.search(TOPIC, contract.question)):
        found = _paraphrased(context, contract, span, topic[1], ranked)
    else:
        found = (_timed if timed else _judged)(context, contract, span, ranked)
    if found and found.status == "answered" and _overlooks(contract, found, own):
        return _doubtful(CLOSEST, found.evidence[0])
    return found


def _overlooks(contract: Contract, found: Finding, own: list[Record]) -> bool:
    """Neither model heeds who speaks, or what comes first."""
    rank = re.search(rf"\b(?:{ORDINAL})\b", contract.question)
    unranked = contract.kind == "order" or (rank and rank[0] not in found.text.lower())
    return bool(unranked or (own and all(line.start != found.evidence[0].start for line in own)))


def _ranked(context: NodeContext, contract: Contract, span: Span) -> list[Passage]:
    told, kind = is_told(contract), contract.kind
    # A title fits the setting too well.
    question = contract.question if _is_pictured(contract) else with_setting(contract)
    worded = _is_worded(context, contract, span)
    ranked = passages(context.reader, question, span, slides_in(context, span), worded)
    if _is_shown(contract) and not told and kind in ("written", "when"):
        ranked = [one for one in ranked if not one.lines]
    elif told and not _is_shown(contract) and kind == "when":
        ranked = [one for one in ranked if one.lines]
    return ranked[:JUDGED]


def _judged(
    context: NodeContext, contract: Contract, span: Span, ranked: list[Passage]
) -> Finding | None:
    """The passage that the judge prefers, and then the reranker's own choice."""
    question, pictured = with_setting(contract), _is_pictured(contract)
    whether = is_yes_or_no(question) and not re.search(r"\bor\b", question)
    if whether and pictured:  # "Imagine a cat" must not answer "is there a cat".
        return _bearing(ranked[0]) if ranked[0].score >= PLAIN else None
    if not _is_worded(context, contract, span):
        ranked = [one for one in ranked if one.score >= (RELATED if pictured else FAINT)]
    if not ranked:
        return None
    holds = partial(holds_answer, context.reader, question)
    odds, best = _likeliest(ranked, holds)
    # The judge cannot tell a passage that says no from one that is silent, so it gives only a yes.
    if odds >= (CLEAR if whether or pictured else HOLDS):
        pieces = merged([best] if best is ranked[0] else [best, ranked[0]])
        cited = dedupe([_key_line(context, question, best)], pieces)
        found = Finding(text=quoting_all(pieces).text, evidence=cited)
        return _affirmed(question, found) if whether else found
    if whether and ranked[0].score >= RELATED:
        return _bearing(ranked[0])
    return _closest(context, contract, span, best if odds > LACKS else ranked[0])


def _paraphrased(
    context: NodeContext, contract: Contract, span: Span, topic: str, ranked: list[Passage]
) -> Finding | None:
    """A topic that is not named in so many words. A no needs the judge and the search to agree."""
    question, bears = contract.question, partial(mentions_topic, context.reader, topic)
    odds, best = _likeliest(ranked, bears)
    if odds <= LACKS and never_said(context, span, topic):
        text = f"I found nothing said about that {stretch(span)}."
        return Finding(text="No. " * _is_plain_yes_or_no(question) + text, status="not_found")
    related = best.score >= RELATED and _bears_on(context, topic, best.evidence.text)
    if odds < (HOLDS if related else CLEAR):
        return _closest(context, contract, span, best)
    if contract.kind != "when":
        return _affirmed(question, quoting_all([best.evidence]))
    line = _key_line(context, question, best)
    return (
        quoting_all([line])
        if bears(line.text) >= HOLDS
        else _closest(context, contract, span, best)
    )


def _timed(
    context: NodeContext, contract: Contract, span: Span, ranked: list[Passage]
) -> Finding | None:
    """When it is said or shown. The judge is no help, since no passage states its own time."""
    if ranked[0].score < RELATED:
        return _closest(context, contract, span, ranked[0])
    return quoting_all([_key_line(context, contract.question, ranked[0])])


def _closest(
    context: NodeContext, contract: Contract, span: Span, passage: Passage
) -> Finding | None:
    """A guess, where pictures are unlikely to do better."""
    talk = not _is_pictured(contract) and is_talk(context, span)
    if not (talk or is_told(contract)):
        return None
    return _doubtful(CLOSEST, passage.evidence)


def _bearing(passage: Passage) -> Finding:
    return _doubtful("I cannot say yes or no, but this bears on it.", passage.evidence)


def _likeliest(ranked: list[Passage], judge: Callable[[str], float]) -> tuple[float, Passage]:
    """It stops at a clear one, since each takes the judge a while."""
    judged = []
    for one in ranked:
        judged.append((judge(one.evidence.text), one))
        if judged[-1][0] >= CLEAR:
            break
    return max(judged, key=lambda pair: pair[0])


def _affirmed(question: str, found: Finding) -> Finding:
    return found.model_copy(update={"text": "Yes. " * _is_plain_yes_or_no(question) + found.text})


def _is_plain_yes_or_no(question: str) -> bool:
    """After a "not", a yes could mean either."""
    return is_yes_or_no(question) and not re.search(NEGATION, question)


def _is_shown(contract: Contract) -> bool:
    """Whether it asks about words on the screen."""
    surface = re.search(rf"\b(?:{SURFACES})\b", contract.target)
    return bool(surface or re.search(PRINTED, contract.question))


def _is_pictured(contract: Contract) -> bool:
    """Whether it is of a kind that pictures answer better than words."""
    placed = re.match(r"where (?:is|are) the", contract.question)
    return not is_told(contract) and bool(placed or contract.kind not in ("look", "written"))


def _is_worded(context: NodeContext, contract: Contract, span: Span) -> bool:
    """Whether only words are likely to answer it."""
    if is_told(contract) or contract.kind == "written":
        return True
    return not _is_pictured(contract) and is_talk(context, span)


def _doubtful(lead: str, piece: Evidence) -> Finding:
    return Finding(text=f"{lead} {quotation(piece)}", evidence=[piece], status="unsure")


def _bears_on(context: NodeContext, topic: str, text: str) -> bool:
    """Whether the text holds a word of the topic, or is like it in meaning."""
    asked, told = context.models.text_embedder.texts([topic, text])
    return any(has_kin(term, terms(text)) for term in terms(topic)) or asked @ told >= UNLIKE


def never_said(context: NodeContext, span: Span, target: str) -> bool:
    """Whether the speech lacks one of the subject's words, and has no line like it."""
    speech, subject = context.reader.view["speech"], re.sub(ASKING, "", target)
    if not len(places := speech.within(span)):
        return False
    heard = list({term for line in speech.records(places) for term in terms(line.text)})
    alike = speech.similarity(context.reader.query(subject).meaning)[places].max()
    return bool(alike < UNLIKE) and not all(has_kin(term, heard) for term in terms(subject))


def _key_line(context: NodeContext, question: str, passage: Passage) -> Evidence:
    if not passage.lines:
        return passage.evidence
    texts = [line.text for line in passage.lines]
    fits = context.models.reranker.scores(question, texts)
    return from_record(passage.lines[fits.index(max(fits))])


def _mentions(
    context: NodeContext, span: Span, subject: list[str], own: list[Record]
) -> list[Passage]:
    """Each sentence with all of the subject's words, and the one that follows on from it."""
    said, found = spoken_in(context.reader.view, span), []
    for place, line in enumerate(said if subject else []):
        if (not own or line in own) and all(has_kin(term, terms(line.text)) for term in subject):
            lines = [one for one in said[place : place + 2] if one.start - line.end < FOLLOWS]
            found.append(Passage(joined(lines), lines, RELATED))
    return found
