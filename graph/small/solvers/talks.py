"""Answers from a talk's own words, quoted whole: a range, a slide, an outline or a passage."""

import re
from collections.abc import Callable, Sequence
from difflib import get_close_matches

from backglance.graph.amounts import place_of
from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.small.grammar import FILM, ORDINAL, is_yes_or_no
from backglance.graph.small.rules import PRESENTING, SURFACES, TALKING
from backglance.graph.small.solvers.looking import describe
from backglance.graph.state import Finding
from backglance.memory.evidence import Evidence, dedupe, from_record
from backglance.memory.passages import Passage, joined, merged, of_slide, passages, read
from backglance.memory.records import Span
from backglance.memory.scans.occurrences import nth
from backglance.memory.slides import Slide
from backglance.memory.topics import Topic, topics
from backglance.memory.transcript import spoken_in
from backglance.memory.words import first_few, stretch, terms
from backglance.video.clock import clock

Solver = Callable[[NodeContext, Contract, Span], Finding]

# The reranker's log-odds that a passage is on the subject. Under these it is not read for an
# answer, and is about other things.
FAINT, UNRELATED = -7.0, -9.5
# With the reader's added: from which it answers, and from which it does so though a picture could.
FIRM, OVER_PICTURES = -4.0, 8.0
NO_SPAN = -5.0  # The least that the reader adds, since it can mark no list and no "what if".
PLAIN = 3.5  # From which the reranker alone tells a time, or what bears on a yes or no.
READ = 4
UNLIKE = 0.45  # The likeness under which a sentence's meaning is about other things.
FOLLOWS = 2.0  # Seconds of pause.
MOST_SENTENCES, MOST_PARTS, MOST_KEYS = 120, 20, 6
# Words about the asking, which name no subject.
ASKING = (
    rf"\b(?:{TALKING}|{FILM}|{ORDINAL}|anything|everything|exactly|speaker|lecture\w*|presenter"
    r"|slides?|bullets?|points?|list|show\w*|read|written|text|words?|give)\b"
)
SLIDES, POINT = r"\b(?:slides?|bullets?)\b", r"(?:bullet point|bullet|point|item)"
PRINTED = r"\b(?:written|printed)\b"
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
            of_slides = _asks_for_slides(context, contract)
            quote = (_slides if of_slides else _quote)(context, contract, span)
            context.show(quote.evidence if quote else [])
        if quote and (of_slides or quote.status != "unsure"):
            return quote
        # A slide fills the picture, so a scan overlooks what is beside it; and a small model
        # that is left to read one without the answer on it makes the answer up.
        paged = _fill(_pages(context, span), span)
        if quote and (_is_told(contract) or (paged and contract.kind in ("look", "written"))):
            return quote
        other = solver(context, contract, scene)
        if other.status == "not_found" and contract.kind != "said" and (quote or paged):
            doubt = {"status": "unsure", "text": f"I could not tell. {other.text}", "count": None}
            return quote or other.model_copy(update=doubt)
        # In a talk the passages have had their chance, and a word that matches is luck.
        worded = contract.kind in ("said", "written") and not other.text
        if worded and not context.request.options and _fill(_topics(context, span), span):
            other = other.model_copy(update={"guess": True})
        if quote and contract.kind == "look" and not other.text and not other.guess:
            other = describe(context, contract, other.evidence)
        return quote if quote and (other.guess or other.status == "unsure") else other

    return solve


def is_about_speech(context: NodeContext, contract: Contract) -> bool:
    """A bullet "says" things too."""
    return contract.kind == "said" and not _asks_for_slides(context, contract)


def _is_told(contract: Contract) -> bool:
    """Whether it asks about what somebody says, which no picture shows."""
    talking = re.search(rf"\b(?:{TALKING})\b", contract.question)
    return contract.kind == "said" or (contract.kind != "written" and bool(talking))


def _asks_for_slides(context: NodeContext, contract: Contract) -> bool:
    """For slides or points as such, and not for a fact that may be on one."""
    question = _asked(contract)
    placed = any(place_of(thing, question)[0] is not None for thing in ("slide", POINT))
    return bool(re.search(SLIDES, question)) and (placed or not _subject(contract.target))


def _asked(contract: Contract) -> str:
    return (
        f"{contract.question} in {contract.setting.lower()}"
        if contract.setting
        else contract.question
    )


def _subject(text: str) -> list[str]:
    """What is talked of, without whoever talks of it."""
    clauses = re.split(rf"\b(?:{TALKING})\b", text, maxsplit=1)
    return terms(re.sub(ASKING, "", clauses[-1])) or terms(re.sub(ASKING, "", text))


def _quote(context: NodeContext, contract: Contract, span: Span) -> Finding | None:
    question, subject = _asked(contract), _subject(contract.target)
    if contract.kind == "summary":
        return _outline(context, span)
    if contract.kind == "said" and not subject:
        return _all_said(context, span)
    if contract.kind == "said" and (spoken := _by_speaker(context, span, question, subject)):
        return spoken
    if contract.kind in ("times", "direction") or contract.events or contract.scope == "now":
        return None
    if contract.kind == "count" and contract.start is not None:  # At a time, it is in the picture.
        return None
    if contract.kind != "said" and re.search(SEEN, question):
        return None
    return _answering(context, contract, span, subject)


def _all_said(context: NodeContext, span: Span) -> Finding | None:
    lines = spoken_in(context.reader.view, span)
    if not lines:
        return None
    piece = joined(lines[:MOST_SENTENCES])
    rest = f"This is only up to {clock(piece.end)}; `backglance transcript` gives all of it."
    return Finding(
        text=_quoted(piece), evidence=[piece], notes=[rest] * (len(lines) > MOST_SENTENCES)
    )


def _by_speaker(
    context: NodeContext, span: Span, question: str, subject: list[str]
) -> Finding | None:
    """The lines of the speaker who is asked about, where subtitles name them."""
    who = re.match(rf"what (?:did|does|do|has) (.+?) (?:{TALKING})\b", question)
    if not (name := set(terms(who[1])) if who else None):
        return None
    said = spoken_in(context.reader.view, span)
    own = [line for line in said if name <= set(terms(line.data.get("speaker", "")))]
    topic = [term for term in subject if term not in name]
    lines = [line for line in own if all(_has_kin(term, terms(line.text)) for term in topic)]
    if not own:
        return None
    found = _finding(list(map(from_record, lines or own)))
    doubt = {"text": f"I found no clear answer in their words.\n{found.text}", "status": "unsure"}
    return found if lines else found.model_copy(update=doubt)


def _slides(context: NodeContext, contract: Contract, span: Span) -> Finding | None:
    question, setting = _asked(contract), contract.setting.lower()
    number, point = place_of("slide", question)[0], place_of(POINT, question)[0]
    # In "on the third slide, ..." the scene is only a guess at that slide.
    own = setting * ("slide" in setting)
    subject = _subject(place_of(POINT, f"{contract.target} {own}")[1])
    if own or (contract.scope == "now" and number is not None):
        span = context.asked_span(contract)
    if not (every := _pages(context, span)):
        return None
    if number is None and point is None and not subject:
        number = contract.ordinal or None  # "The slide at the end."
    chosen, notes = every, []
    if number is not None:
        if (slide := nth(every, number)) is None:
            text = f"I found {_amount(len(every), 'slide')} {stretch(span)}."
            return Finding(text=f"{text} That is not one of them.", status="not_found")
        chosen = [slide]
    elif subject:
        if not (chosen := _named(every, subject)):
            return Finding(text="I could not tell which slide that is.", status="unsure")
    elif "slides" not in question and len(every) > 1:
        chosen = [max(every, key=lambda one: min(one.end, span.end) - max(one.start, span.start))]
        notes = [f"This is the longest shown of {len(every)} slides."]
    found = _listed(chosen, contract, question) if point is None else _point(chosen, point)
    # What comes last is not known until all is seen.
    if min(number or 0, point or 0) < 0 and context.reader.view.unseen(span):
        found = found.model_copy(update={"status": "unsure"})
    return found.model_copy(update={"notes": notes})


def _named(every: list[Slide], subject: list[str]) -> list[Slide]:
    """Those with the subject in their title, or else anywhere."""

    def names(text: str) -> bool:
        return all(_has_kin(term, terms(text)) for term in subject)

    return [one for one in every if names(one.title)] or [one for one in every if names(one.text)]


def _point(chosen: list[Slide], place: int) -> Finding:
    slide, whole = chosen[0], _finding(list(map(of_slide, chosen)))
    if len(chosen) > 1:
        text = f"I could not tell which of {len(chosen)} slides that is.\n{whole.text}"
        return whole.model_copy(update={"text": text, "status": "unsure"})
    if (point := nth(slide.points, place)) is None:
        text = f"That slide has {_amount(len(slide.points), 'point')}.\n{whole.text}"
        return whole.model_copy(update={"text": text, "status": "not_found"})
    return _finding([of_slide(slide.model_copy(update={"points": [point]}))])


def _amount(count: int, thing: str) -> str:
    return f"{count} {thing}{'s' * (count != 1)}"


def _listed(chosen: list[Slide], contract: Contract, question: str) -> Finding:
    shown = list(map(of_slide, chosen))
    count = len(shown) if contract.counts and "slides" in question else None
    lines = [f"{count} in all."] * bool(count) + first_few(
        [*map(_quoted, shown)], MOST_PARTS, "slides"
    )
    return Finding(text="\n".join(lines), evidence=shown[:MOST_PARTS], count=count)


def _outline(context: NodeContext, span: Span) -> Finding | None:
    """Each topic with its slide and its key sentences, if topics fill most of the range."""
    if not _fill(found := _topics(context, span), span):
        return None
    pieces: list[Evidence] = []
    for topic in found[:: -(-len(found) // MOST_PARTS)]:
        lines = topic.said if sum(len(one.said) for one in found) <= MOST_KEYS else topic.keys
        keys = [key for key in lines if key.end > span.start and key.start < span.end]
        if topic.slide:  # One that is passed over in silence is only named.
            minor = not topic.said and any(one.said for one in found)
            pieces.append(of_slide(topic.slide.model_copy(update={"points": []} if minor else {})))
        pieces += map(from_record, keys[:: -(-len(found) * len(keys) // MOST_KEYS) or 1])
    more = [f"These are some of {len(found)} topics; a recap has all."] * (len(found) > MOST_PARTS)
    return _finding(pieces).model_copy(update={"notes": more}) if pieces else None


def _answering(
    context: NodeContext, contract: Contract, span: Span, subject: list[str]
) -> Finding | None:
    """The passages that answer, or else, in a talk, the closest one as a guess."""
    question, kind, told = _asked(contract), contract.kind, _is_told(contract)
    mentions = _mentions(context, span, subject) if told else []
    if mentions and kind == "when":
        lines = [from_record(one.lines[0]) for one in mentions]
        return _finding(lines[-1:] if contract.ordinal < 0 else lines)
    if mentions and is_yes_or_no(question):
        said = _finding(merged(mentions))
        return said.model_copy(update={"text": f"Yes. {said.text}"})
    if mentions and re.match(r"(?!who|why|how|which).*\b(?:about|mention)", question):
        return _finding(merged(mentions))
    pictured = not told and (
        kind in ("when", "exists", "count", "order") or re.match(r"where (?:is|are) the", question)
    )
    question = contract.question if pictured else question  # A title fits the setting too well.
    ranked = passages(context.reader, question, span, _pages(context, span))
    shown = re.search(rf"\b(?:{SURFACES})\b", contract.target) or re.search(PRINTED, question)
    if shown and not told and kind in ("written", "when"):
        ranked = [one for one in ranked if not one.lines]
    elif told and not shown and kind == "when":
        ranked = [one for one in ranked if one.lines]
    if not ranked:
        return None
    best, whether = ranked[0], is_yes_or_no(question) and not re.search(r"\bor\b", question)
    # The reranker favours a passage that names the speaker, whatever it is about.
    topic = re.search(r"\babout (.+)", question) if told else None
    near = [one for one in ranked[:READ] if one.score >= FAINT]
    near = [one for one in near if not topic or _bears_on(context, topic[1], one.evidence.text)]
    if kind == "when" or whether:  # The reader marks no time, and no yes.
        worded = shown or not pictured or re.search(rf"\b(?:{PRESENTING}|can|must)\b", question)
        if near and near[0].score >= (FIRM if worded else PLAIN):
            if not whether:
                return _finding([_key_line(context, question, near[0])])
            return _doubtful("I cannot say yes or no, but this bears on it.", near[0])
    elif near and (found := _read(context, question, near, OVER_PICTURES if pictured else FIRM)):
        return found
    if pictured or not (told or _fill(_topics(context, span), span)):
        return None
    named = is_yes_or_no(question) or re.search(r"\b(?:about|mention\w*) \w", question)
    if told and named and best.score <= UNRELATED and never_said(context, span, contract.target):
        text = f"{'No. ' * is_yes_or_no(question)}I found nothing said about that {stretch(span)}."
        return Finding(text=text, status="not_found")
    return _doubtful("I found no clear answer. The closest:", best)


def _read(context: NodeContext, question: str, near: list[Passage], least: float) -> Finding | None:
    """The passage that both models together prefer, and then the reranker's own choice."""
    readings = [(one, *read(context.reader, question, one)) for one in near]
    best, odds, line = max(readings, key=lambda one: one[0].score + max(one[1], NO_SPAN))
    if best.score + max(odds, NO_SPAN) < least:
        return None
    pieces = merged([best] if best is near[0] else [best, near[0]])
    return Finding(text=_finding(pieces).text, evidence=dedupe([line], pieces))


def _doubtful(lead: str, passage: Passage) -> Finding:
    piece = passage.evidence
    return Finding(text=f"{lead} {_quoted(piece)}", evidence=[piece], status="unsure")


def _bears_on(context: NodeContext, topic: str, text: str) -> bool:
    """Whether the text holds a word of the topic, or is like it in meaning."""
    asked, told = context.models.text_embedder.texts([topic, text])
    return any(_has_kin(term, terms(text)) for term in terms(topic)) or asked @ told >= UNLIKE


def never_said(context: NodeContext, span: Span, target: str) -> bool:
    """Whether the speech lacks one of the subject's words, and has no line like it."""
    speech, subject = context.reader.view["speech"], re.sub(ASKING, "", target)
    if not len(places := speech.within(span)):
        return False
    heard = list({term for line in speech.records(places) for term in terms(line.text)})
    alike = speech.similarity(context.reader.query(subject).meaning)[places].max()
    return bool(alike < UNLIKE) and not all(_has_kin(term, heard) for term in terms(subject))


def _key_line(context: NodeContext, question: str, passage: Passage) -> Evidence:
    if not passage.lines:
        return passage.evidence
    texts = [line.text for line in passage.lines]
    fits = context.models.reranker.scores(question, texts)
    return from_record(passage.lines[fits.index(max(fits))])


def _mentions(context: NodeContext, span: Span, subject: list[str]) -> list[Passage]:
    """Each sentence with all of the subject's words, and the one that follows on from it."""
    said, found = spoken_in(context.reader.view, span), []
    for place, line in enumerate(said if subject else []):
        if all(_has_kin(term, terms(line.text)) for term in subject):
            lines = [one for one in said[place : place + 2] if one.start - line.end < FOLLOWS]
            found.append(Passage(joined(lines), lines, FIRM))
    return found


def _has_kin(term: str, others: list[str]) -> bool:
    """The word, a longer form of it, or a misspelling: "tamp" finds "tamper"."""
    if term in others or len(term) <= 3:
        return term in others
    misspelt = len(term) > 6 and get_close_matches(term, others, 1, 0.88)
    return bool(misspelt) or any(one.startswith(term) for one in others)


def _pages(context: NodeContext, span: Span) -> list[Slide]:
    return [
        slide
        for slide in context.reader.slides
        if any(one.start <= span.end and one.end > span.start for one in slide.showings)
    ]


def _topics(context: NodeContext, span: Span) -> list[Topic]:
    return [t for t in topics(context.reader.view) if t.start < span.end and t.end > span.start]


def _fill(parts: Sequence[Slide | Topic], span: Span) -> bool:
    """Whether they take up most of the span."""
    lengths = (max(min(one.end, span.end) - max(one.start, span.start), 0) for one in parts)
    return 2 * sum(lengths) > span.end - span.start


def _finding(pieces: list[Evidence]) -> Finding:
    lines = first_few(list(map(_quoted, pieces)), 2 * MOST_PARTS, "places")
    return Finding(text="\n".join(lines), evidence=pieces[: 2 * MOST_PARTS])


def _quoted(piece: Evidence) -> str:
    source = "Said" if piece.kind == "speech" else "On screen"
    return f"{source} {stretch(piece.span)}: “{piece.text}”"
