"""The pieces of an English question: where to look, for what, and what it takes to be there."""

import re

from backglance.graph.amounts import ORDINALS
from backglance.memory.words import terms

AUXILIARY = r"(?:is|are|was|were|am|do|does|did|has|have|had|can|could|will)"
ASKING = rf"(?:(?:in |for |at )?(?:what|which|how)|whats|who|whose|where|when|why|{AUXILIARY})\b"
FILM = r"(?:video|vid|clip|scene|part|bit|footage|shot|section|segment|recording|tutorial|lesson)"
SOMEONE = r"\b(?:some|any)(?:one|body)\b"
ORDINAL = "|".join(ORDINALS)
# Nouns that ask for a property of a thing, and so name nothing that could be seen.
PROPERTY = (
    r"(?:colou?rs?|kinds?|types?|sorts?|make|breed|size|shape|model|way|direction|side|order|times?"
    r"|point|expression|mood|end|start|beginning|left|right|top of|view|something|thing"
    r"|middle|cent(?:er|re)|corner"
    r"|rounds|reps|screen|picture|image|frame|step|slide|work|numbers?|digits?|letters?|words?|text|names?)"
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


def is_english(asked: str) -> bool:
    return bool(re.search(rf"\b(?:{ASKING}|the|of|any|find|show|count)\b", asked))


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
    """The first thing that the question names: "the old man's red hat" gives "red hat"."""
    owner = (
        r"\b(?!what|where|who|it|that|there)(?:(?:the|an?) (?:[\w-]+ ){0,2})?[\w-]+(?:['’]s|s['’]) "
    )
    text = re.sub(owner, "the ", re.sub(SOMEONE, "a person", asked))
    things = _noun_phrases(text.rpartition(" ")[0] if _ends_on_verb(text) else text)
    # In "did anyone ride a camel", it is the camel that may be missing.
    telling = [thing for thing in things if thing not in ("person", "people")]
    return next(iter(things if is_about_coming_and_going(asked) else telling + things), "")


def _ends_on_verb(text: str) -> bool:
    """After "does" comes a verb, which the tagger takes for a noun in "does the bus stop"."""
    found = re.search(r"\b(?:do|does|did) ((?:the|an?)(?: [\w-]+){2,3})$", text)
    return found is not None and not any(part.startswith("VB") for _, part in _tagged(found[1]))


def _noun_phrases(text: str) -> list[str]:
    phrases: list[str] = []
    words: list[str] = []
    has_noun = False
    for word, part in [*_tagged(text), ("", ".")]:
        naming = terms(word) and not re.fullmatch(rf"{PROPERTY}|{FILM}|{ORDINAL}|different", word)
        is_noun = naming and part.startswith("NN")
        if is_noun:
            words, has_noun = [*words, word], True
        if has_noun and (not is_noun or part == "NNS"):  # A plural ends a compound.
            phrases, words, has_noun = [*phrases, " ".join(words)], [], False
        if not is_noun:
            words = [*words, word] if naming and part == "JJ" else []
    return phrases


def _tagged(text: str) -> list[tuple[str, str]]:
    from textblob.en import tag  # Slow to import. Its lexicon needs no download.

    return list(tag(text))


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
