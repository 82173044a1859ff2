"""A user's search: only what really matches, and each moment once."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np

from backglance.errors import ModelError
from backglance.graph.presets import NOTE_LAYERS
from backglance.graph.small.kinds import is_english
from backglance.graph.small.translation import FAITHFUL, translate
from backglance.graph.small.witnesses import odds_of, says_yes
from backglance.memory.reader import MemoryReader
from backglance.memory.records import Layer, Span
from backglance.memory.retrieval import CANDIDATES, MOST_LIFT, Hit, best_in, near, ranked
from backglance.memory.scans.occurrences import RIVAL
from backglance.memory.scans.sightings import Sighting, sight, sightings
from backglance.memory.words import terms
from backglance.models.bundle import Models
from backglance.prompts import render

PICTURES: tuple[Layer, ...] = ("frames", "crops")
WITHOUT = r"(?:^no|, not?|,? ?\b(?:without|(?:but|with|and) not?|except|not wearing)) "
# A line matches if it holds this share of the words, or is this alike and long enough to tell.
WORDS, MEANING, LEAST_TERMS = 0.7, 0.6, 3
PLAIN = 2.0  # The logit from which a whole frame leaves no doubt.
DOUBTFUL = (-4.0, 1.0)  # The log-odds between which the model is asked too.
SHOWN = -0.4  # A little under even odds, since a lost hit costs more than a false one.
MOST_CHECKED = 30


def matches(reader: MemoryReader, text: str, limit: int) -> list[Hit]:
    wanted, unwanted = split_without(text)
    most, worded = limit + CANDIDATES, [one for one in reader.layers if one not in PICTURES]
    # Words about a thing may well name what it lacks, so they are searched for as they stand.
    hits = [hit for layer in worded for hit in _lines(reader, text, layer, most)]
    seen = len(reader.view["frames"])
    wanted, readable = in_english(reader.models, wanted) if seen else (wanted, True)
    if unwanted:
        lacking = (
            hit
            for hit in _candidates(reader, wanted, most, readable)
            if not any(
                _shown(reader, thing, [sight(reader, thing, hit.record.start)])
                for thing in re.split(r",? (?:or|and|nor) |, ", unwanted)
            )
        )
        pictures = list(islice(lacking, limit))
    else:
        pictures = _pictures(reader, wanted, most, readable)
    exact = ranked([hit for hit in hits if hit.record.layer not in NOTE_LAYERS] + pictures)
    # A note covers many seconds, so it stands only for a moment that nothing else has.
    noted = [hit for hit in hits if not any(near(hit.record, one.record) for one in exact)]
    # Rounded, or the last bits of a stored vector would decide a tie.
    every = [hit._replace(score=round(hit.score, 3)) for hit in exact + noted]
    every.sort(key=lambda hit: (-hit.score, hit.record.start, hit.record.id))
    return _apart(reader, wanted, every, limit)


def _candidates(reader: MemoryReader, text: str, most: int, readable: bool) -> list[Hit]:
    """Moments to check for what they lack. With nothing else asked, from all over the video."""
    if text:
        hits = ranked(_pictures(reader, text, most, readable))
    else:
        frames = reader.view["frames"]
        places = range(0, len(frames), -(-len(frames) // MOST_CHECKED) or 1)
        hits = [Hit(frames[place], 0.5) for place in places]
    kept: list[Hit] = []
    for hit in hits:
        kept += [] if any(near(hit.record, one.record) for one in kept) else [hit]
    return kept[:MOST_CHECKED]


def split_without(text: str) -> tuple[str, str]:
    """What is wanted, and what it must lack."""
    wanted, *unwanted = re.split(WITHOUT, text, maxsplit=1, flags=re.IGNORECASE)
    return wanted, "".join(unwanted)


def in_english(models: Models, text: str) -> tuple[str, bool]:
    """The text for the image embedder, and whether it means anything."""
    if is_english(text):
        return text, True
    english, likeness = translate(models, text, "search")
    return (english, True) if likeness >= FAITHFUL else (text, False)


def _lines(reader: MemoryReader, text: str, layer: Layer, most: int) -> list[Hit]:
    query, table = reader.query(text), reader.view[layer]
    if not len(table):
        return []
    worded, alike = query.keywords(layer) >= WORDS, table.similarity(query.meaning) >= MEANING
    hits = best_in(reader.view, query, layer, reader.view.span, most, worded)
    others = best_in(reader.view, query, layer, reader.view.span, most, alike & ~worded)
    return hits + [hit for hit in others if len(terms(hit.record.text)) >= LEAST_TERMS]


def _pictures(reader: MemoryReader, text: str, most: int, readable: bool) -> list[Hit]:
    view, query = reader.view, reader.query(text)
    if not len(view["frames"]):
        return []
    plain = query.logits.max() >= PLAIN
    if not (plain or (readable and _shown(reader, text, sightings(reader, text, view.span)))):
        return []
    # Frames and crops score on scales of their own, but one that is far behind shows nothing.
    both = query.logits, query.crop_logits
    least = max(logits.max(initial=-np.inf) for logits in both) - RIVAL - MOST_LIFT
    return [
        hit
        for layer, logits in zip(PICTURES, both, strict=True)
        for hit in best_in(
            view,
            query,
            layer,
            view.span,
            most,
            logits >= max(logits.max(initial=least) - RIVAL, least),
        )
    ]


def _shown(reader: MemoryReader, text: str, looks: Iterable[Sighting]) -> bool:
    for seen in looks:
        odds = odds_of(seen)
        if DOUBTFUL[0] < odds < DOUBTFUL[1]:
            with suppress(ModelError):  # A search works without the model.
                question = render("is_there", thing=text)
                shown = reader.with_pixels([seen.evidence])
                odds = odds_of(seen, says_yes(reader.models, shown, question))
        if odds >= SHOWN:
            return True
    return False


def _apart(reader: MemoryReader, text: str, hits: Sequence[Hit], limit: int) -> list[Hit]:
    kept: list[Hit] = []
    for hit in hits:
        if len(kept) < limit and not any(_one_moment(reader, text, hit, one) for one in kept):
            kept.append(hit)
    return kept


def _one_moment(reader: MemoryReader, text: str, hit: Hit, other: Hit) -> bool:
    """Close in time, or two frames of one stretch in which the thing never leaves."""
    one, two = sorted([hit.record, other.record], key=lambda record: record.start)
    if one.layer == two.layer and one.layer in ("speech", "screen_text"):
        return one.layer == "screen_text" and one.text == two.text and near(one, two)
    if one.layer not in PICTURES or two.layer not in PICTURES:
        return two.start - one.start <= 2
    between = reader.query(text).logits[reader.view["frames"].within(Span(one.start, two.start))]
    whole = bool(text) and one.layer == two.layer == "frames"
    return near(one, two) or bool(
        whole and between.min() >= reader.query(text).logits.max() - RIVAL
    )
