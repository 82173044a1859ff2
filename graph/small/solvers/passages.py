"""The passage that answers: a reranker finds those on the subject, and a judge reads them."""

import re
from collections.abc import Callable
from functools import partial
from operator import itemgetter

from backglance.graph.amounts import NUMBERS
from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.small.grammar import FILM, ORDINAL, is_yes_or_no
from backglance.graph.small.rules import PRESENTING, TALKING
from backglance.graph.small.solvers.words import (
    ASKING,
    WORDY,
    fill_most,
    has_kin,
    is_garbled,
    is_pictured,
    is_shown,
    is_talk,
    is_told,
    is_tracked,
    is_worded,
    quotation,
    quoting_all,
    slides_in,
    spoken_by,
    talked_of,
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
    nearest,
    passages,
)
from backglance.memory.records import Record, Span
from backglance.memory.scans.occurrences import nth
from backglance.memory.tracks.matching import NEGATION
from backglance.memory.transcript import spoken_in
from backglance.memory.words import stretch, terms

# The reranker's log-odds that a passage is on the subject: from which it is judged though it is no
# talk, is judged though a picture could answer, and is on the very point.
FAINT, RELATED, PLAIN = -7.0, -4.0, 3.5
# The judge's log-odds that it holds the answer: that it does not, does, does though the reranker
# doubts it, and does beyond doubt.
LACKS, HOLDS, SURE, CLEAR = -2.0, 0.0, 1.0, 2.0
JUDGED, LIKELIEST = 8, 3
UNLIKE = 0.45  # The likeness under which a sentence's meaning is about other things.
FOLLOWS = 2.0  # Seconds of pause.
PRESENTED = rf"\b(?:{PRESENTING})\b"
CLOSEST = "I found no clear answer. The closest:"
# When the speaker does something, or turns to a subject.
DOING = (
    r"(?:.*?\b(?:do|does|did) (?:s?he|they|the (?:speaker|teacher|lecturer|presenter)) "
    r"|(?:jump|skip|go|take me)(?: ahead)? to (?=the \w+ (?:about|on) |wh)(?:where \w+ )?)"
    r"(?P<turns>(?:(?:start|begin|move|get|turn|switch)s?(?= (?:on ?to|to|into|with)\b)"
    r"|(?:start|begin)s?(?= on)|go (?:over|through)|list|what happens"
    r"|the \w+ (?=about|on))\b ?(?:(?:on|onto|to|into|with|about) )*)?(?P<what>.+)"
)
# A talk names its subjects before it comes to them.
ANNOUNCING = rf"\b(?:today|later|in this (?:{FILM}|lecture|talk)|(?:we|i)(?:'ll| will))\b"
NOT_HERE = rf"{NEGATION}|\bnext (?:time|week|lesson|lecture|{FILM})\b"
NUMBER = rf"\b(?:\d+|{'|'.join(NUMBERS)}|hundred|thousand|couple|dozen|few|single|pair)\b"
# It asks whether a topic or a few words come up, and not whether something is claimed.
TOUCHING = (
    r"\b(?:about|mention\w*|discuss\w*|(?:comes?|came|brings?|brought) up)\b"
    r"|\bsays? (?:[\"“'].+|\S+(?: \S+)?)$"
)
TOPIC = (
    rf"\b(?:{TALKING})\b(?: (?:anything|something))?(?: (?:about|of|on|that))? (?!about)(.{{3,}})"
)

type Judged = tuple[float, Passage]


def from_passages(
    context: NodeContext, contract: Contract, span: Span, subject: list[str]
) -> Finding | None:
    """The passages that answer, or else, in a talk, the closest one as a guess."""
    question, told = with_setting(contract), is_told(contract)
    moment = contract.kind == "when" and "how long" not in question
    timed = moment and (told or is_shown(contract) or re.search(PRESENTED, question))
    topical = told and (timed or re.match(rf"(?!who|why|how|which).*(?:{TOUCHING})", question))
    topic = named[1] if topical and (named := re.search(TOPIC, contract.question)) else ""
    # Whoever gives a talk says what they do, and what they turn to.
    doing = moment and not timed and is_talk(context, span) and re.match(DOING, contract.question)
    if doing:
        subject, topic = talked_of(doing["what"]), doing["what"] if doing["turns"] else ""
    own = spoken_by(context, span, question)
    literal = (topical or doing) and not is_garbled(contract)
    if literal and (mentions := sentences_on(context, span, subject, own)):
        if not moment:
            return _affirmed(question, quoting_all(merged(mentions)))
        lines = [from_record(one.lines[0]) for one in mentions]
        if not contract.ordinal and not re.search(r"\b(?:mention|say|said)", question):
            lines.sort(key=lambda line: bool(re.search(ANNOUNCING, line.text.lower())))
        if doing:
            # Only on a shared screen is a thing done just as it is spoken of.
            sure = doing["turns"] or fill_most(slides_in(context, span), span)
            done = [line for line in lines if not re.search(NOT_HERE, line.text.lower())]
            if not (sure and done):
                return _doubtful(CLOSEST, (done or lines)[0])
            lines = done
        picked = nth(lines, contract.ordinal) if contract.ordinal not in (0, 1) else None
        return quoting_all([picked] if picked else lines)
    if (doing and not topic) or not (ranked := _ranked(context, contract, span)):
        return None
    if topic:
        found = _paraphrased(context, contract, span, topic, ranked)
    else:
        found = (_timed if timed else _judged)(context, contract, span, ranked)
    if not found or found.status != "answered":
        return found
    if _overlooks(contract, found, own):
        return _doubtful(CLOSEST, found.evidence[0])
    heard = found.evidence[0].kind == "speech" and bool(topic or not timed)  # By the judge.
    # The doubt of a yes or no is that pictures cannot count, which does not touch a quote.
    settled = is_garbled(contract) or contract.kind == "exists"
    return found.model_copy(update={"confirmed": heard and settled})


def _overlooks(contract: Contract, found: Finding, own: list[Record]) -> bool:
    """Neither model heeds who speaks, or what comes first."""
    rank = re.search(rf"\b(?:{ORDINAL})\b", contract.question)
    unranked = rank[0] not in found.text.lower() if rank else contract.kind == "order"
    return bool(unranked or (own and all(line.start != found.evidence[0].start for line in own)))


def _ranked(context: NodeContext, contract: Contract, span: Span) -> list[Passage]:
    told, kind, pictured = is_told(contract), contract.kind, is_pictured(context, contract, span)
    question = contract.question if pictured else with_setting(contract)  # A title fits too well.
    worded = is_worded(context, contract, span)
    ranked = passages(context.reader, question, span, slides_in(context, span), worded)
    if is_shown(contract) and not told and kind in ("written", "when"):
        ranked = [one for one in ranked if not one.lines]
    elif told and not is_shown(contract) and kind == "when":
        ranked = [one for one in ranked if one.lines]
    elif contract.counts:
        ranked = [one for one in ranked if re.search(NUMBER, one.evidence.text.lower())]
    if is_garbled(contract):  # The search can read the question as it was put.
        said = nearest(context.reader, context.request.question, span)
        ranked = said + [one for one in ranked if not one.lines]
    return ranked[:JUDGED]


def _judged(
    context: NodeContext, contract: Contract, span: Span, ranked: list[Passage]
) -> Finding | None:
    """The passage that the judge prefers, and then the reranker's own choice."""
    question, pictured = with_setting(contract), is_pictured(context, contract, span)
    whether = is_yes_or_no(question) and not re.search(r"\bor\b", question)
    if whether and pictured:  # "Imagine a cat" must not answer "is there a cat".
        return _bearing(ranked[0]) if ranked[0].score >= PLAIN else None
    counted = pictured and contract.counts and is_tracked(contract)
    if counted and (len(terms(contract.target)) < 2 or not is_talk(context, span)):
        return None  # "Five came" must not answer "how many people are there".
    if not is_worded(context, contract, span):
        ranked = [one for one in ranked if one.score >= (RELATED if pictured else FAINT)]
    if not ranked:
        return None
    least = CLEAR if whether or pictured else HOLDS if contract.kind in (*WORDY, "said") else SURE
    holds = partial(holds_answer, context.reader, question)
    judged = _judge(ranked[:LIKELIEST] if whether else ranked, holds, CLEAR)
    accepted = [
        (odds, one)
        for odds, one in judged
        if odds >= max(least, HOLDS if one is ranked[0] or one.score >= RELATED else SURE)
    ]
    odds, best = max(accepted or judged, key=itemgetter(0))
    # The judge often takes a passage that says no for one that is silent; the reranker does not.
    plain = ranked[0].score >= PLAIN and not pictured and (whether or odds > LACKS)
    if accepted or plain:
        pieces = merged([best] if best is ranked[0] else [best, ranked[0]])
        cited = dedupe([_key_line(context, question, best)], pieces)
        found = Finding(text=quoting_all(pieces).text, evidence=cited)
        # "Are lumps a problem?" is answered as clearly by "lumps are fine".
        return _affirmed(question, found) if odds >= CLEAR and is_told(contract) else found
    if whether and ranked[0].score >= RELATED:
        return _bearing(ranked[0])
    return _closest(context, contract, span, best if odds > LACKS else ranked[0])


def _paraphrased(
    context: NodeContext, contract: Contract, span: Span, topic: str, ranked: list[Passage]
) -> Finding | None:
    """A topic that is not named in so many words."""
    question, bears = contract.question, partial(mentions_topic, context.reader, topic)
    judged = _judge(ranked, bears, CLEAR)
    if is_told(contract) and (none := _denial(context, contract, span, judged, topic)):
        return none
    odds, best = max(judged, key=itemgetter(0))
    related = best.score >= RELATED and _bears_on(context, topic, best.evidence.text)
    if odds < (HOLDS if related else SURE):
        return _closest(context, contract, span, best)
    if contract.kind != "when":
        return _affirmed(question, quoting_all([best.evidence]))
    line = _key_line(context, question, best)
    return (
        quoting_all([line])
        if bears(line.text) >= HOLDS
        else _closest(context, contract, span, best)
    )


def unmentioned(context: NodeContext, contract: Contract, span: Span) -> Finding | None:
    """A no, if the question is on a topic that does not come up."""
    if not (topic := re.search(TOPIC, contract.question)) or not re.search(TOUCHING, topic[0]):
        return None
    bears = partial(mentions_topic, context.reader, topic[1])
    judged = _judge(_ranked(context, contract, span), bears, HOLDS)
    return _denial(context, contract, span, judged, topic[1])


def _denial(
    context: NodeContext, contract: Contract, span: Span, judged: list[Judged], topic: str
) -> Finding | None:
    """It needs all to agree: the judge, a word that is never heard, and no line like it."""
    speech, subject = context.reader.view["speech"], re.sub(ASKING, "", topic)
    # Among many passages, one gets middling odds by chance.
    doubts = (odds > (LACKS if n < LIKELIEST else HOLDS) for n, (odds, _) in enumerate(judged))
    if any(doubts) or not len(places := speech.within(span)):
        return None
    heard = list({term for line in speech.records(places) for term in terms(line.text)})
    alike = speech.similarity(context.reader.query(subject).meaning)[places].max()
    if alike >= UNLIKE or all(has_kin(term, heard) for term in terms(subject)):
        return None
    text = f"I found nothing said about that {stretch(span)}."
    return Finding(text="No. " * _is_plain_yes_or_no(contract.question) + text, status="not_found")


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
    talk = not is_pictured(context, contract, span) and is_talk(context, span)
    if not (talk or is_told(contract)):
        return None
    return _doubtful(CLOSEST, passage.evidence)


def _bearing(passage: Passage) -> Finding:
    return _doubtful("I cannot say yes or no, but this bears on it.", passage.evidence)


def _judge(ranked: list[Passage], judge: Callable[[str], float], enough: float) -> list[Judged]:
    """It stops at one whose odds are enough, since each takes the judge a while."""
    judged = []
    for one in ranked:
        judged.append((judge(one.evidence.text), one))
        if judged[-1][0] >= enough:
            break
    return judged


def _affirmed(question: str, found: Finding) -> Finding:
    return found.model_copy(update={"text": "Yes. " * _is_plain_yes_or_no(question) + found.text})


def _is_plain_yes_or_no(question: str) -> bool:
    """After a "not", a yes could mean either."""
    return is_yes_or_no(question) and not re.search(NEGATION, question)


def _doubtful(lead: str, piece: Evidence) -> Finding:
    return Finding(text=f"{lead} {quotation(piece)}", evidence=[piece], status="unsure")


def _bears_on(context: NodeContext, topic: str, text: str) -> bool:
    """Whether the text holds a word of the topic, or is like it in meaning."""
    asked, told = context.models.text_embedder.texts([topic, text])
    return any(has_kin(term, terms(text)) for term in terms(topic)) or asked @ told >= UNLIKE


def _key_line(context: NodeContext, question: str, passage: Passage) -> Evidence:
    if not passage.lines:
        return passage.evidence
    texts = [line.text for line in passage.lines]
    fits = context.models.reranker.scores(question, texts)
    return from_record(passage.lines[fits.index(max(fits))])


def sentences_on(
    context: NodeContext, span: Span, subject: list[str], own: list[Record]
) -> list[Passage]:
    """Each sentence with all of the subject's words, and the one that follows on from it."""
    said = spoken_in(context.reader.view, span) if subject else []
    heard = [(n, terms(line.text)) for n, line in enumerate(said) if not own or line in own]
    # "Exam" finds "example" only if nobody says "exam".
    places = [n for n, words in heard if set(subject) <= set(words)] or [
        n for n, words in heard if all(has_kin(term, words) for term in subject)
    ]
    runs = ([one for one in said[n : n + 2] if one.start - said[n].end < FOLLOWS] for n in places)
    return [Passage(joined(lines), lines, RELATED) for lines in runs]
