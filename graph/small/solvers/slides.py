"""Questions about slides as such: the third one, its last point, or how many there are."""

import re

from backglance.graph.amounts import place_of
from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.small.solvers.words import (
    MOST_PARTS,
    has_kin,
    quotation,
    quoting_all,
    slides_in,
    talked_of,
    with_setting,
)
from backglance.graph.state import Finding
from backglance.memory.passages import of_slide
from backglance.memory.records import Span
from backglance.memory.scans.occurrences import nth
from backglance.memory.slides import Slide
from backglance.memory.words import first_few, stretch, terms

SLIDES, POINT = r"\b(?:slides?|bullets?)\b", r"(?:bullet point|bullet|point|item)"


def asks_for_slides(contract: Contract) -> bool:
    """For slides or points as such, and not for a fact that may be on one."""
    question = with_setting(contract)
    placed = any(place_of(thing, question)[0] is not None for thing in ("slide", POINT))
    return bool(re.search(SLIDES, question)) and (placed or not talked_of(contract.target))


def from_slides(context: NodeContext, contract: Contract, span: Span) -> Finding | None:
    question, setting = with_setting(contract), contract.setting.lower()
    number, point = place_of("slide", question)[0], place_of(POINT, question)[0]
    # In "on the third slide, ..." the scene is only a guess at that slide.
    own = setting * ("slide" in setting)
    subject = talked_of(place_of(POINT, f"{contract.target} {own}")[1])
    if own or (contract.scope == "now" and number is not None):
        span = context.asked_span(contract)
    if not (every := slides_in(context, span)):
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
        return all(has_kin(term, terms(text)) for term in subject)

    return [one for one in every if names(one.title)] or [one for one in every if names(one.text)]


def _point(chosen: list[Slide], place: int) -> Finding:
    slide, whole = chosen[0], quoting_all(list(map(of_slide, chosen)))
    if len(chosen) > 1:
        text = f"I could not tell which of {len(chosen)} slides that is.\n{whole.text}"
        return whole.model_copy(update={"text": text, "status": "unsure"})
    if (point := nth(slide.points, place)) is None:
        text = f"That slide has {_amount(len(slide.points), 'point')}.\n{whole.text}"
        return whole.model_copy(update={"text": text, "status": "not_found"})
    return quoting_all([of_slide(slide.model_copy(update={"points": [point]}))])


def _amount(count: int, thing: str) -> str:
    return f"{count} {thing}{'s' * (count != 1)}"


def _listed(chosen: list[Slide], contract: Contract, question: str) -> Finding:
    shown = list(map(of_slide, chosen))
    count = len(shown) if contract.counts and "slides" in question else None
    lines = [f"{count} in all."] * bool(count) + first_few(
        [*map(quotation, shown)], MOST_PARTS, "slides"
    )
    return Finding(text="\n".join(lines), evidence=shown[:MOST_PARTS], count=count)
