"""Passages: a few sentences in a row, or text on screen, ranked by how well they answer."""

import re
from typing import NamedTuple, SupportsFloat

from backglance.memory.evidence import Evidence, from_record
from backglance.memory.reader import MemoryReader
from backglance.memory.records import Record, Span
from backglance.memory.retrieval import best_in
from backglance.memory.slides import Slide
from backglance.memory.topics import PAUSE
from backglance.memory.view import Table
from backglance.memory.words import overlap
from backglance.prompts import render

SEEDS, SLIDES, POINTS, SIGNS = 10, 5, 6, 8  # What the reranker is given, of any video.
NEAREST = 2
LETTERS, SENTENCES = 240, 8  # A passage takes in sentences until it is this long.
MOST_LETTERS = 1000  # That the judge reads, so that the question after it is never cut off.
ON_TOPIC = 0.15  # The relevance from which text that is no slide is read for any question.
SEARCH_WEIGHT = 4.0  # The reranker misses paraphrases that the search finds.


class Passage(NamedTuple):
    evidence: Evidence
    lines: list[Record]  # Its sentences, if it was said.
    score: float  # The log-odds that it is on the subject.


def passages(
    reader: MemoryReader, question: str, span: Span, slides: list[Slide], worded: bool
) -> list[Passage]:
    """The best first. `worded` says that only words are likely to answer."""
    speech, screen = reader.view["speech"], reader.view["screen_text"]
    query = reader.query(question)
    said, written = query.relevance("speech"), query.relevance("screen_text")
    inside = speech.within(span).tolist()
    seeds = sorted(inside, key=lambda place: -said[place])[:SEEDS]

    def score(fit: SupportsFloat, *texts: str) -> float:
        whole = [_spelt_out(text, question) for text in texts]
        return max(reader.models.reranker.scores(question, whole)) + SEARCH_WEIGHT * float(fit)

    found = []
    for first in sorted({max(seed - back, inside[0]) for seed in seeds for back in (0, 1)}):
        lines = _run_from(speech.records(range(first, min(first + SENTENCES, inside[-1] + 1))))
        piece, fit = joined(lines), said[first : first + len(lines)].max()
        found.append(Passage(piece, lines, score(fit, piece.text)))
    fits = [(written[screen.within(Span(s.start, s.end))].max(), s) for s in slides]
    for fit, slide in sorted(fits, key=lambda one: -one[0])[:SLIDES]:
        # One point that answers is lost among the rest, so the likeliest are also read alone.
        points = sorted((p.text for p in slide.points), key=lambda p: -overlap(p, question))
        piece = of_slide(slide)
        found.append(Passage(piece, [], score(fit, piece.text, *points[:POINTS])))
    shown = [one for slide in slides for one in slide.showings]
    least = 0 if worded else ON_TOPIC
    hits = best_in(reader.view, query, "screen_text", span, SIGNS, written >= least)
    for sign in {hit.record.text: hit.record for hit in reversed(hits)}.values():
        if not any(one.start <= sign.start < one.end for one in shown):
            fit = written[screen.named(sign.id)].max()
            found.append(Passage(from_record(sign), [], score(fit, sign.text)))
    return sorted(found, key=lambda one: -one.score)


def nearest(reader: MemoryReader, question: str, span: Span) -> list[Passage]:
    """What is said that is most like the question in meaning, in whatever language."""
    speech = reader.view["speech"]
    alike, inside = speech.similarity(reader.query(question).meaning), speech.within(span)
    best = sorted(inside, key=lambda place: -alike[place])[:NEAREST]
    return [around(speech, speech[place], span) for place in best]


def holds_answer(reader: MemoryReader, question: str, text: str) -> float:
    """The log-odds of that. The reranker tells only whether a passage is on the subject."""
    passage, asked = _as_prose(_spelt_out(text, question)), f"{question.capitalize()}?"
    return reader.models.judge.odds(render("holds_answer", passage=passage, question=asked))


def mentions_topic(reader: MemoryReader, topic: str, text: str) -> float:
    """The log-odds of that, in whatever words."""
    return reader.models.judge.odds(render("mentions", passage=_as_prose(text), topic=topic))


def merged(found: list[Passage]) -> list[Evidence]:
    """In the same order, with those that share a sentence made one."""
    groups: list[Passage] = []
    for one in found:
        touching = [old for old in groups if any(line in old.lines for line in one.lines)]
        if not touching:
            groups.append(one)
            continue
        shared = {line.id: line for old in [*touching, one] for line in old.lines}
        lines = sorted(shared.values(), key=lambda line: line.start)
        groups[groups.index(touching[0])] = Passage(joined(lines), lines, touching[0].score)
        groups = [old for old in groups if old not in touching[1:]]
    return [group.evidence for group in groups]


def around(speech: Table, line: Record, span: Span) -> Passage:
    """The passage that begins with the sentence, after the one that leads into it."""
    inside = speech.within(span)
    earlier = speech.start[inside] < line.start
    lines = [one for one in speech.records(inside[earlier][-1:]) if line.start - one.end <= PAUSE]
    lines += _run_from(speech.records(inside[~earlier][:SENTENCES]))
    return Passage(joined(lines), lines, 0.0)


def joined(lines: list[Record]) -> Evidence:
    text = " ".join(line.text for line in lines)
    return from_record(lines[0]).model_copy(update={"end": lines[-1].end, "text": text})


def of_slide(slide: Slide) -> Evidence:
    text = "\n".join([slide.title, *(f"- {point.text}" for point in slide.points)])
    return Evidence(
        kind="screen_text", start=slide.start, end=slide.end, time=slide.picture, text=text
    )


def _as_prose(text: str) -> str:
    return re.sub(r"\n- |\n+| \| ", ". ", text)[:MOST_LETTERS]


def _spelt_out(text: str, question: str) -> str:
    """Slides abbreviate. "Prof." or "Fig." is read as the question's word that begins so."""

    def longer(short: re.Match[str]) -> str:
        word = re.search(rf"\b{short[1]}\w{{2,}}", question, re.IGNORECASE)
        return word[0] if word else short[0]

    return re.sub(r"\b([A-Z][a-z]{2,4})\.(?= \w)", longer, text)


def _run_from(lines: list[Record]) -> list[Record]:
    run = lines[:1]
    for line in lines[1:]:
        if sum(len(one.text) for one in run) >= LETTERS or line.start - run[-1].end > PAUSE:
            break
        run.append(line)
    return run
