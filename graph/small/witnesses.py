"""Whether a thing or an event is in the pictures, by witnesses that err in different ways."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from backglance.graph.context import NodeContext
from backglance.memory.english import textblob_en
from backglance.memory.evidence import Evidence
from backglance.memory.records import Span
from backglance.memory.scans.occurrences import role_to_person
from backglance.memory.scans.sightings import Sighting, sight, sightings
from backglance.memory.tracks.labels import GROUP_OF
from backglance.memory.tracks.matching import Sought, matching, read_sought
from backglance.memory.tracks.reading import read_tracks, untracked
from backglance.memory.view import View
from backglance.models.bundle import Models
from backglance.models.messages import user
from backglance.prompts import render
from backglance.video.images import Image

# A logistic regression over things that were, and were not, in 20 real clips. A frame that fits
# when no part of it does is only a likely place for the thing, so its weight is negative.
WHOLE_WEIGHT, CLOSE_WEIGHT, DETECTION_WEIGHT, MODEL_WEIGHT, BIAS = -0.29, 0.63, 1.15, 2.25, 1.55
PLAIN, THERE, ABSENT = 5.0, 1.0, -1.5
UNTRACKED = -1.0  # What it adds that a tracker, which knows the kind, never met one.
UNDECIDED = 0.07  # Further from even odds, the model's dissent keeps a verdict from being firm.
DETECTED = 1.0  # From this, the detector's dissent does the same.
MOST_SAID = 2.5  # So that however sure the model is, it cannot outvote both of the others.
NAMED = 0.75  # The share of a thing's words that a line must hold to name it.
ABSTRACT = """idea reason problem purpose quality condition method result danger mood speed amount
chance attention trouble success mistake process situation permission effort task time cost pause
assistance opinion plan urgency""".split()  # noqa: SIM905
CONCRETE = """chair truck cat jacket bottle tree bridge woman knife window apple smoke bicycle
helmet laptop river ladder bag snow bird door man child people doctor coins package crash
darkness""".split()  # noqa: SIM905
ABSTRACT_BY = 0.11


class Verdict(NamedTuple):
    odds: float
    said: float  # The most that the model believed it in any frame.
    detection: float
    evidence: Evidence  # The frame that speaks most for it.

    @property
    def there(self) -> bool:
        return self.odds >= THERE and self.said >= 0.5 - UNDECIDED

    @property
    def absent(self) -> bool:
        return self.odds <= ABSENT and self.said <= 0.5 + UNDECIDED and self.detection < DETECTED


def presence(context: NodeContext, thing: str, span: Span, prior: float = 0.0) -> Verdict:
    reader, view = context.reader, context.reader.view
    thing = re.sub(r"^(?:the )?(?:people|ppl)$", "person", thing)
    verdict = weigh(context, thing, sightings(reader, thing, span))
    if not verdict.there and (person := role_to_person(reader, thing)) != thing:
        # Whoever is there may be the one who is meant, which no picture can settle.
        anyone = weigh(context, person, sightings(reader, person, span))
        verdict = max(verdict, anyone._replace(odds=min(anyone.odds, 0.0)), key=lambda v: v.odds)
    sought = read_sought(thing, [])
    if verdict.odds < PLAIN and _never_moves(view, sought, span):
        verdict = _all_along(context, thing, span, verdict)
    verdict = verdict._replace(odds=verdict.odds + prior * (verdict.odds < 0))
    if verdict.absent and not _can_deny(context, thing, span):
        return verdict._replace(odds=ABSENT / 2)
    return verdict


def _can_deny(context: NodeContext, thing: str, span: Span) -> bool:
    """Whether not seeing it means that it is not there. Every no about the pictures needs this."""
    view, sought = context.reader.view, read_sought(thing, [])
    tracked = not sought.action and matching(view, context.models, sought, span, history=False)
    named = share_named(context, thing, span) >= NAMED
    # "Her scarf": whoever asks has seen it, and what people wear or hold is often too small here.
    owner = rf"(?:\b(?:his|her|their|holding the)|'s) {re.escape(thing)}"
    owned = re.search(owner, context.request.question, re.IGNORECASE)
    return not (tracked or named or owned or _is_beyond_sight(context.models, thing))


def share_named(context: NodeContext, text: str, span: Span) -> float:
    """The most of its words that one line of the screen or the speech holds."""
    query, view = context.reader.query(text), context.reader.view
    return max(
        float(query.keywords(layer)[view[layer].within(span)].max(initial=0))
        for layer in ("screen_text", "speech")
    )


def _is_beyond_sight(models: Models, thing: str) -> bool:
    """No scan could have seen a hurry or a misspelt word, so none can rule it out."""
    lexicon = textblob_en().lexicon
    forms = ((word, word.removesuffix("s"), word.title()) for word in re.findall(r"[a-z]+", thing))
    if not all(any(form in lexicon for form in word) for word in forms):
        return True
    vector, *known = models.text_embedder.texts([thing, *ABSTRACT, *CONCRETE])
    # By the fifth nearest of each, so that a few chance likenesses decide nothing.
    abstract, concrete = np.split(np.array(known) @ vector, [len(ABSTRACT)])
    return bool(np.sort(abstract)[-5] - np.sort(concrete)[-5] > ABSTRACT_BY)


def _never_moves(view: View, sought: Sought, span: Span) -> bool:
    """Whether it is a person or an animal, and a steady camera tracked none of its kind."""
    groups = {GROUP_OF[label] for label in sought.labels}
    if not groups or not groups <= {"person", "animal"} or untracked(view, span):
        return False
    return not any(GROUP_OF.get(one.label) in groups for one in read_tracks(view, span, False))


def _all_along(context: NodeContext, thing: str, span: Span, best: Verdict) -> Verdict:
    """What never moved was there all along. A look-alike passes in its best frame only."""
    times = np.linspace(span.start, span.end, 5)[[1, 3]].round(1).tolist()
    others = [weigh(context, thing, [sight(context.reader, thing, time)]) for time in times]
    odds = float(np.mean([one.odds for one in [best, *others]]))
    return best._replace(odds=odds + UNTRACKED, said=min(best.said, 0.5) if odds < 0 else best.said)


def weigh(context: NodeContext, text: str, looks: Iterable[Sighting]) -> Verdict:
    """The best of the looks, with the model's yes or no added. It stops at a sure one."""
    verdicts = []
    with context.step("investigate", looking_for=text) as step:
        for seen in looks:
            said = belief(context, seen.evidence, render("is_there", thing=text))
            verdicts.append(Verdict(odds_of(seen, said), said, seen.detection, seen.evidence))
            if verdicts[-1].there:
                break
        best = max(verdicts, key=lambda one: (one.there, one.odds))
        best = best._replace(said=max(one.said for one in verdicts))
        step.result = "Seen." if best.there else "Not seen." if best.absent else "Could not tell."
    return best


def odds_of(seen: Sighting, said: float = 0.5) -> float:
    """The log-odds that the thing is there. `said` is the model's probability of that."""
    fit = WHOLE_WEIGHT * seen.whole + CLOSE_WEIGHT * seen.close
    opinion = min(log_odds(said), MOST_SAID)
    return fit + DETECTION_WEIGHT * seen.detection + MODEL_WEIGHT * opinion + BIAS


def belief(context: NodeContext, piece: Evidence, question: str) -> float:
    """The model's probability that the answer is yes."""
    return says_yes(context.models, context.show([piece]), question)


def says_yes(models: Models, shown: list[tuple[Evidence, Image | None]], question: str) -> float:
    if not (images := [image for _, image in shown if image is not None]):
        return 0.5
    request = [user(*images, render("yes_or_no", question=question))]
    return models.chat.odds(request, ["Yes", "No"])[0]


def look_at(context: NodeContext, what: str, pieces: Sequence[Evidence]) -> list[float]:
    """The log-odds that each frame shows it."""
    with context.step("investigate", times=[piece.moment for piece in pieces]) as step:
        beliefs = [belief(context, p, render("shows", what=p.text or what)) for p in pieces]
        # A server without log-probabilities gives only its word, as exactly 1 or 0.
        step.result = ", ".join({1.0: "yes", 0.0: "no"}.get(one, f"{one:.0%}") for one in beliefs)
    return list(map(log_odds, beliefs))


def log_odds(probability: float) -> float:
    return math.log((probability + 0.01) / (1.01 - probability))
