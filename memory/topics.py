"""A talk's topics: stretches that follow its slides, their builds, or else a change of words."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from math import log, sqrt
from typing import NamedTuple

from backglance.memory.records import Record, Span
from backglance.memory.slides import Slide, slides
from backglance.memory.view import View
from backglance.memory.words import clipped, terms

PAUSE = 10.0  # Seconds of silence that end a stretch of talking.
LEAST_WORDS = 60  # Fewer are a remark, and the picture tells more.
SEAM = 4.0  # Seconds between two topics that are too few for one of their own.
SHORTEST, LONGEST = 15.0, 90.0
AROUND = 6  # Sentences compared on each side of a possible change of topic.
SECONDS_A_KEY, MOST_KEYS, TITLE = 15.0, 5, 70


class Topic(NamedTuple):
    start: float
    end: float
    title: str
    slide: Slide | None  # Only with the first of a slide's topics.
    said: list[Record]
    keys: list[Record]  # The sentences that best stand for the rest.

    @property
    def span(self) -> Span:
        return Span(self.start, self.end)


def topics(view: View) -> list[Topic]:
    """In order. They leave out what has neither a slide nor steady talking."""
    speech = _sentences(view)
    words, found = _Words(speech), []
    for stretch, slide in _stretches(view, speech):
        said = [one for one in speech if stretch.start <= _middle(one) < stretch.end]
        titles = {stretch.start: slide.title if slide else ""}
        if slide and said and stretch.end - stretch.start > LONGEST:
            for point in slide.points:
                if max(titles) + SHORTEST <= point.time <= stretch.end - SHORTEST:
                    titles[point.time] = point.text
        titles = dict.fromkeys(words.turns(said) if len(titles) == 1 else (), "") | titles
        for span in map(Span, sorted(titles), [*sorted(titles)[1:], stretch.end], strict=True):
            own = [one for one in said if span.start <= _middle(one) < span.end]
            most = min(1 + int((span.end - span.start) / SECONDS_A_KEY), MOST_KEYS)
            keys = words.ranked(own, titles[span.start])[:most]
            title = titles[span.start] or (keys[0].text if keys else _written(view, span))
            shown = slide if slide and span.start == slide.start else None
            found.append(
                Topic(
                    span.start,
                    span.end,
                    clipped(title, TITLE),
                    shown,
                    own,
                    sorted(keys, key=_middle),
                )
            )
    return [topic for topic in found if topic.title]


def _sentences(view: View) -> list[Record]:
    """Subtitles break a sentence into lines, and so does the edge of a window of sound."""
    whole: list[Record] = []
    for line in view["speech"]:
        last = whole[-1] if whole and whole[-1].data == line.data else None
        if last and re.search(r"[\w,]$", last.text) and line.end - last.start < SHORTEST:
            words = line.text.removeprefix(f"{line.data.get('speaker')}: ")
            whole[-1] = last.model_copy(update={"end": line.end, "text": f"{last.text} {words}"})
        else:
            whole.append(line)
    return whole


def _stretches(view: View, speech: list[Record]) -> list[tuple[Span, Slide | None]]:
    """Each showing of a slide, the short stretches between, and the talking that is left over."""
    found: list[tuple[Span, Slide | None]] = [
        (span, one) for one in slides(view) for span in one.showings
    ]
    edges = [view.since, *sorted(edge for s, _ in found for edge in (s.start, s.end)), view.at]
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        if len(edges) > 2 and SEAM <= end - start < SHORTEST:  # A title card, or the credits.
            found.append((Span(start, end), None))
            continue
        for run in _unbroken([one for one in speech if start <= _middle(one) < end]):
            if sum(len(one.text.split()) for one in run) >= LEAST_WORDS:
                found.append((Span(max(run[0].start, start), min(run[-1].end, end)), None))
    return sorted(found, key=lambda pair: pair[0])


def _written(view: View, span: Span) -> str:
    screen = view["screen_text"]
    return max(
        (r.text for r in screen.records(screen.starting(span.start, span.end))), key=len, default=""
    )


def _unbroken(said: list[Record]) -> Iterator[list[Record]]:
    breaks = [n for n, (a, b) in enumerate(pairwise(said), 1) if b.start - a.end > PAUSE]
    return (said[first:last] for first, last in pairwise([0, *breaks, len(said)]))


def _middle(record: Record) -> float:
    return (record.start + record.end) / 2


class _Words:
    """Sentences as bags of words, in which those that the whole talk uses count for little."""

    def __init__(self, speech: list[Record]) -> None:
        self._terms = {one.id: sorted(set(terms(one.text))) for one in speech}
        counts = Counter(term for own in self._terms.values() for term in own)
        self._weight = {term: log(1 + len(speech) / count) for term, count in counts.items()}

    def turns(self, said: list[Record]) -> list[float]:
        """Where the words before and after have least in common, until no part is too long."""

        def bond(n: int) -> float:
            a, b = self._bag(said[max(n - AROUND, 0) : n]), self._bag(said[n : n + AROUND])
            shared = sum(self._weight[term] * min(a[term], b[term]) for term in a)
            return shared / sqrt(1 + a.total() * b.total())

        if not said or said[-1].end - said[0].start <= LONGEST:
            return []
        first, last = said[0].start + 2 * SHORTEST, said[-1].end - 2 * SHORTEST
        cut = min((n for n, r in enumerate(said) if first <= r.start <= last), key=bond, default=0)
        return [*self.turns(said[:cut]), said[cut].start, *self.turns(said[cut:])] if cut else []

    def ranked(self, said: list[Record], title: str) -> list[Record]:
        """First those that share most with the title and with the other sentences."""
        bag = self._bag(said) + Counter(terms(title) * 2)

        def worth(record: Record) -> float:
            own = self._terms[record.id]
            return sum(self._weight[term] * log(bag[term]) for term in own) / sqrt(4 + len(own))

        return sorted(said, key=worth, reverse=True)

    def _bag(self, said: list[Record]) -> Counter[str]:
        return Counter(term for one in said for term in self._terms[one.id])
