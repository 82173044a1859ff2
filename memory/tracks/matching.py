"""Which tracks, and which of their events, a condition or an English question is about.

Words are read by their stems, so that all ordinary wordings of one thing come out the same.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from backglance.memory.records import Span
from backglance.memory.tracks.labels import GROUP_OF, GROUPS, LABELS
from backglance.memory.tracks.reading import EventKind, Track, read_tracks, visits
from backglance.memory.view import View
from backglance.memory.words import FUNCTION_WORDS, terms
from backglance.memory.zones import Zone
from backglance.models.bundle import Models

_CARS = ("car", "truck")
# Other words for a label, which ask nothing more of the thing...
_SYNONYMS = {
    ("person",): "people someone somebody anyone anybody nobody who visitor guest pedestrian "
    "customer intruder stranger human ppl",
    GROUPS["vehicle"]: "vehicle",
    GROUPS["animal"]: "animal pet",
    GROUPS["object"]: "object item",
    LABELS: "something anything nothing thing",
    ("truck",): "lorry",
    ("motorcycle",): "motorbike scooter moped",
    ("bicycle", "motorcycle"): "bike",
    ("cardboard box",): "box parcel package",
    ("bag", "suitcase"): "bag luggage backpack",
}
# ...and narrower ones, which its crop must bear out.
_NARROWER = {
    ("person",): "man men woman women child children boy girl kid guy lady",
    _CARS: "van pickup taxi suv",
}
_GO = r"(?:go\w*|went|c[oa]m\w*|walk\w*|dr[io]v\w*|r[ua]n\w*|step\w*)"
_EVENTS: dict[EventKind, str] = {
    "stopped": r"(?:is|was|gets|been|being) left(?: behind| unattended)?|left behind|abandon\w*"
    r"|comes? to a (?:stop|halt)|stop\w*|parks?|parking|(?:put|set)s? down|pull\w* up"
    r"|(?<!is )(?<!are )(?<!was )(?<!were )parked(?! \w+s\b| car\b)",  # Else it is a state.
    "moved_off": r"(?:mov|pull|set)\w* (?:off|out|away)|starts? (?:moving|to move)",
    "left": rf"{_GO} (?:away|off|out)|leav\w*|(?<!the )left(?! to)|depart\w*|exit\w*|gone"
    r"|disappear\w*|vanish\w*|taken(?: away)?|removed",
    "came": rf"(?:{_GO}|pull\w*) in(?:to)?\b(?! front)|(?:show|turn)\w* up|arriv\w*|enter\w*"
    r"|appear\w*|c[oa]m(?:es?|ing)|visit(?:s|ed)?|approach\w*",
}
_PASSING = rf"{_GO} (?:by|past|through)|pass\w*|cross\w*"
_AT = r"on|in|at|near|by|beside|inside|into|onto|from|to|through"
_INTO = r"(?:enter|leav|exit|approach|cross|pass|visit)\w*|left"
_VERB = r"(?:\w+(?:s|ed|ing)|left)\b"
_PLACE = rf"\b(?:({_AT})|{_INTO})( (?:the|my|our) ([\w-]+(?: (?!{_VERB})[\w-]+)?))"
NEGATION = r"(?<!\bor )\b(?:no|not|never|none|nobody|nothing|empty)\b|n['’]t\b"
# "How long did it stay" and "which way did it move" ask nothing more of the thing.
_ASKED_VERB = r"\bhow long\b(.*?)(?:\b(?:stay|hang|remain)\w*|$)|\b(?:way|direction)\b(.*)\bmov\w*"
_GARMENT = r"jacket|coat|shirt|dress|top|hat|cap"
_CLOTHES = rf"\b(?:wearing|in|with) (?!the\b)(?:an? )?[\w-]+(?: (?:{_GARMENT}))?"
# Words that say nothing of a thing, or that the question's kind has used up.
_EMPTY = frozenset(
    terms(
        "view picture frame scene shot screen sight video clip footage camera room area seen see "
        "visible present detected shown spotted still time times first second third "
        "fourth fifth last next way direction go get got total far different now no not ever "
        "near beside inside through empty busiest busy crowded most tell show find list colour "
        "color new half quarter happen yes around here same once again end start"
    )
)
OTHER_LOOK = 1.0  # Logits by which a crop may fit its description worse than its bare label.
RIVAL = 3.0  # And by which it may fit worse than the best.


@dataclass(frozen=True)
class Sought:
    labels: tuple[str, ...] = ()  # Empty if it names no kind of thing that is tracked.
    looks: str = ""  # A description that asks for more than the label.
    event: EventKind | None = None
    passing: bool = False
    zone: Zone | None = None
    place: str = ""  # A place for which there is no zone.
    action: str = ""  # Whatever else it says, of which tracks know nothing.
    negated: bool = False

    @property
    def thing(self) -> str:
        """The thing alone, in the same words however it was put."""
        if self.labels == LABELS and not self.looks:
            return "a person, an animal, a vehicle or an object"
        group = next((name for name, labels in GROUPS.items() if labels == self.labels), "")
        name = self.looks or group or self.labels[0]
        return f"{'an' if name[0] in 'aeiou' else 'a'} {name}"


def read_sought(text: str, zones: Sequence[Zone]) -> Sought:
    text, zone = re.sub(r"\bno[ -]one\b", "nobody", text.lower()), None
    for named in sorted(zones, key=lambda zone: -len(zone.name)):
        found, rest = _take(rf"\b(?:the )?{re.escape(named.name.lower())}\b", text)
        if found and not named.ignore and not zone:
            zone, text = named, rest
    negated, text = bool(re.search(NEGATION, text)), re.sub(_ASKED_VERB, r"\1\2", text)
    text = re.sub(r"\w+n['’]t\b|\bnever\b", " ", text)
    place, text = _take_place(text)  # First, since "the exit" and "the bus stop" are no events.
    passing, text = _take(rf"\b(?:{_PASSING})\b", text)
    event: EventKind | None = None
    verb = ""
    for kind, pattern in _EVENTS.items():
        found, rest = _take(rf"\b(?:{pattern})\b", text)
        if found and not event:
            event, verb, text = kind, found, rest
    clothes, text = _take(_CLOTHES, text)
    words = re.findall(r"[\w'-]+", text)
    named_at = [number for number, word in enumerate(words) if _labels(word)[0]]
    if not named_at:
        action = " ".join(_telling(words))
        return Sought(event=event, zone=zone, place=place, action=action, negated=negated)
    at = next((number for number in named_at if words[number] != "who"), named_at[0])
    (labels, narrower), adjectives = _labels(words[at]), _telling(words[:at])
    adjectives = [word for word in adjectives if word not in labels[0].split()]
    clothes = clothes if _telling(clothes.split()[1:]) else ""
    noun = words[at] if narrower or len(labels) > 1 else labels[0]
    looks = (
        " ".join([*adjectives, noun, clothes]).strip() if adjectives or clothes or narrower else ""
    )
    if verb == "left" and set(labels) <= set(GROUPS["object"]):  # A bag does not walk off.
        event = "stopped"
    action = " ".join(_telling(words[at + 1 :]))
    return Sought(labels, looks, event, bool(passing), zone, place, action, negated)


def matching(
    view: View, models: Models, sought: Sought, span: Span, history: bool = True
) -> list[Track]:
    """The tracks that fit, in order of arrival. With a zone, each visit to it is one."""
    tracks = [track for track in read_tracks(view, span, history) if track.label in sought.labels]
    if sought.looks:
        fits = {track.id: look_fit(view, models, track, sought.looks) for track in tracks}
        least = max(-OTHER_LOOK, max(fits.values(), default=0.0) - RIVAL)
        tracks = [track for track in tracks if fits[track.id] >= least]
    if sought.zone:
        tracks = [visit for track in tracks for visit in visits(track, sought.zone)]
    inside = (track for track in tracks if track.start <= span.end and track.end >= span.start)
    return sorted(inside, key=lambda track: track.start)


def look_fit(view: View, models: Models, track: Track, looks: str) -> float:
    """By how many logits a description fits a track's portrait better than its bare label does."""
    places = view["crops"].named(track.portrait.record if track.portrait else "")
    if not len(places):
        return -float("inf")
    embedder, article = models.image_embedder, "a photo of a"
    texts = embedder.texts([f"{article} {looks}", f"{article} {track.label}"])
    described, bare = embedder.logits(texts @ view["crops"].vectors([places[0]])[0])
    return float(described - bare)


def _labels(word: str) -> tuple[tuple[str, ...], bool]:
    """The labels that a noun may stand for, and whether it is narrower than they are."""
    forms = {word, word.removesuffix("s"), word.removesuffix("es")}
    for table in (_SYNONYMS, _NARROWER):
        for labels, words in table.items():
            if forms & set(words.split()):
                return labels, table is _NARROWER
    own = tuple(forms & GROUP_OF.keys())
    return (_CARS if own == ("car",) else own), False


def _take_place(text: str) -> tuple[str, str]:
    """The place, and the text with a mark for it, so that its preposition takes no other word."""
    for found in re.finditer(_PLACE, text):
        if found[1] or not _labels(found[3].split()[0])[0]:  # "Leaves the bag" names no place.
            rest = f"{text[: found.start(2)]} ;{text[found.end(2) :]}"
            return " ".join(_telling(found[3].split())), rest
    return "", text


def _take(pattern: str, text: str) -> tuple[str, str]:
    """The first match, and the text without it."""
    found = re.search(pattern, text)
    return (found[0], f"{text[: found.start()]} {text[found.end() :]}") if found else ("", text)


def _telling(words: list[str]) -> list[str]:
    return [w for w in words if w not in FUNCTION_WORDS and set(terms(w)) - _EMPTY]
