"""The pieces of an English question: where to look, for what, and what it takes to be there."""

import re

from backglance.graph.anchors import ORDINALS
from backglance.memory.words import terms

AUXILIARY = r"(?:is|are|was|were|am|do|does|did|has|have|had|can|could|will)"
ASKING = rf"(?:(?:in |for |at )?(?:what|which|how)|whats|who|whose|where|when|why|{AUXILIARY})\b"
FILM = r"(?:video|vid|clip|scene|part|bit|footage|shot|section|segment|recording|tutorial|lesson)"
SOMEONE = r"\b(?:some|any)(?:one|body)\b"
ORDINAL = "|".join(ORDINALS)
# Nouns that ask for a property of a thing, and so name nothing that could be seen.
PROPERTY = (
    r"(?:colou?rs?|kinds?|types?|sorts?|make|breed|size|shape|model|way|direction|side|order|time"
    r"|point|expression|mood|end|start|beginning|left|right|top of|view|something|thing"
    r"|screen|picture|image|frame|step|slide|work|numbers?|digits?|letters?|words?|text|names?)"
)
COMING_AND_GOING = (
    r"\b(?:pass\w*|c[oa]mes?|go|goes|went|enter\w*|leaves?|arriv\w*|cross\w*|dr[io]ves?|overt\w*"
    r"|appear\w*|visit(?:s|ed)?|show(?:s|ed)? up|walk(?:s|ed)? (?:by|past|in|through))\b"
)


def split_setting(question: str) -> tuple[str, str]:
    """Part a phrase that says where in the video to look from what is asked."""
    lead = re.match(rf"(?:in|during|at|on|from) (?!wh)(.+?), +(?={ASKING})", question, re.I)
    if lead:
        return ("" if _is_bare(lead[1]) else lead[1]), question[lead.end() :]
    described = rf"(?:[\w'-]+ ){{0,4}}{FILM}\b(?: (?:with|where|about|of) [^,?]+)?"
    if inner := re.search(rf"\b(?:in|during|from) (?:the|that|this) ({described})", question, re.I):
        rest = question[: inner.start()] + question[inner.end() :]
        return ("" if _is_bare(inner[1]) else inner[1]), " ".join(rest.split())
    return "", question


def is_about_coming_and_going(text: str) -> bool:
    return bool(re.search(COMING_AND_GOING, text.lower()))


def target_of(asked: str) -> str:
    """The question as a description: "when does the dog jump" becomes "the dog jump"."""
    opening = (
        rf"^(?:(?:at |in |for )?(?:what|which)(?:'s)? {PROPERTY}\b(?: of)?|how many(?: \w+)?? times"
        r"|(?:for )?how (?:many|much|long|often)|what's|whats|what|which|whose|who|where|when|why"
        r"|how|find|show me|count)\b"
    )
    filler = (
        rf"\b(?:{AUXILIARY}|there|ever|so far|in (?:all|total)|(?:the )?(?:{ORDINAL}) time"
        r"|on screen|happen\w*|going on|appears?|shown|show(?:s|ed)? up|visible|seen|(?:you|we) see"
        r"|at the (?:very )?(?:start|beginning|end))\b"
    )
    text = re.sub(filler, "", re.sub(opening, "", asked))
    return " ".join(text.split()).strip(" ,") if terms(text) else ""


def subject_of(asked: str) -> str:
    """The first thing that the question names: "the man's red hat" gives "red hat"."""
    asked = re.sub(r"\b(do|does|did) (.+) \w+$", r"\1 \2", asked)  # It ends on its verb.
    from textblob.en import tag  # Its import is slow, and its lexicon needs no download.

    unowned = re.sub(
        r"(?<!\w)(?!what)[\w-]+(?:['’]s|s['’]) ", "", re.sub(SOMEONE, "a person", asked)
    )
    phrase: list[str] = []
    has_noun = False
    for word, part in [*tag(unowned), ("", ".")]:
        empty = not terms(word) or re.fullmatch(rf"{PROPERTY}|{FILM}|{ORDINAL}|different", word)
        if part.startswith("NN") and not empty:
            phrase, has_noun = [*phrase, word], True
        if has_noun and (part == "NNS" or phrase[-1] != word):  # A plural ends a compound.
            return " ".join(phrase)
        if not has_noun:
            phrase = [*phrase, word] if part == "JJ" and not empty else []
    return ""


def events_of(asked: str) -> list[str]:
    """The things whose order is asked for, where the question lists them."""
    if pair := re.match(rf"{AUXILIARY} (.+?) (?:before or after|before|after) (.+)", asked):
        return [target_of(pair[1]) or pair[1], target_of(pair[2]) or pair[2]]
    listed = re.split(r":|\b(?:first|last|earlier|later|order)\b", asked, maxsplit=1)[-1]
    events = [target_of(event.strip()) for event in re.split(r"[,:]|\bor\b|\band\b", listed)]
    return [event for event in events if event] if sum(map(bool, events)) > 1 else []


def ordinal_of(asked: str) -> int:
    if found := re.search(rf"\b({ORDINAL})\b", asked):
        return ORDINALS[found[1]]
    if re.search(r"\b(?:(?:at|near) the (?:very )?(?:start|beginning)|earlier)\b", asked):
        return 1
    return -1 if re.search(r"\b(?:(?:at|near|in) the (?:very )?end|ends? up|later)\b", asked) else 0


def _is_bare(phrase: str) -> bool:
    """Whether it says no more than "this video"."""
    return not terms(re.sub(rf"\b(?:{FILM}|whole|entire)\b", "", phrase.lower()))
