"""The pieces of an English question: where to look, for what, and what it takes to be there."""

import re

from backglance.graph.amounts import ORDINALS
from backglance.memory.phrases import noun_phrases
from backglance.memory.words import terms

AUXILIARY = r"(?:is|are|was|were|am|do|does|did|has|have|had|can|could|will|should|must)"
ASKING = rf"(?:(?:in |for |at )?(?:what|which|how)|whats|who|whose|where|when|why|{AUXILIARY})\b"
COLOUR = r"\bcolou?rs?\b"
FILM = r"(?:video|vid|clip|scene|part|bit|footage|shot|section|segment|recording|tutorial|lesson)"
SOMEONE = r"\b(?:some|any)(?:one|body)\b"
ORDINAL = "|".join(ORDINALS)
# Nouns that ask for a property of a thing, and so name nothing that could be seen.
PROPERTY = (
    r"(?:colou?rs?|kinds?|types?|sorts?|make|breed|size|shape|model|way|direction|side|order|times?"
    r"|point|expression|mood|top of|view|close-?ups?"
    r"|weather|topics?|subjects?|titles?|reason|material|photos?|captions?|camera|message"
    r"|rounds?|reps|screen|pictures?|image|frame|step|slide|work|numbers?|digits?|letters?|words?|text|names?)"
)
COMING_AND_GOING = (
    r"\b(?:pass\w*|c[oa]mes?|go|goes|went|enter\w*|leaves?|arriv\w*|cross\w*|dr[io]ves?|overt\w*"
    r"|appear\w*|visit(?:s|ed)?|show(?:s|ed)? up|walk(?:s|ed)? (?:by|past|in|through))\b"
)


# Ways of putting a question that add nothing to it, each with what stands in its place.
INDIRECT = {
    r"^(?:(?:please|pls|hey|hi|ok|okay|so|and|also),? )+": "",
    r"(?:,? (?:for me|please|pls|thanks|thank you|or not|yes or no))+$": "",
    r"^(?:can|could|would|will) (?:you|u) (?:please )?(?!(?:see|hear) (?!wh|how|if))": "",
    r"^(?:(?:do you know|any idea|i(?:'?d| would)? (?:like|want|need) to know|check|see|hear|say"
    r"|i(?:'m| am| was)? wonder(?:ing)?|(?:tell|let|remind) me(?: know)?),? )"
    r"(?=wh|how|if )": "",
    r"^(?:do you know|(?:tell|give) me) (?=the (?:names?|titles?)\b|\w+'s )": "what is ",
    r"^(is|are|was|were|does|did|has|have)n'?t\b": r"\1",
    r"^(?:if|whether) (?!.*\bme\b)": "is it true that ",
    r"\b(wh(?:at|o|ere|en)|how|colou?r|there)'s\b|^(wh(?:at|o|ere|en))s\b": r"\1\2 is",
    r"\b(is|are|was|were|do|does|did|has|have)n'?t\b(?! (?:need|want|bother|have time))": r"\1 not",
    r"\b(?:up (?:to|until)|until|till|by) now\b": "so far",
}
HOW_LONG = r"(?:for )?how (?:long|much time|many (?:seconds|minutes|hours))"
FINDING = (
    r"(?:find|show|locate|search for|pull up)(?: me)?|(?:jump|skip|go|take me)(?: ahead)? to"
    r"|i(?:'m| am) looking for"
)


def direct(question: str) -> str:
    """The question in lower case and in its plainest form."""
    text = " ".join(re.sub(r"\([^)]*\)", "", question).lower().split()).strip(" ?.!,")
    text = text.replace("\u2019", "'")
    for pattern, plain in INDIRECT.items():
        text = re.sub(pattern, plain, text)
    return text


def split_parts(question: str) -> list[str]:
    """The questions in "what is he eating and where is he?"."""
    second = (
        rf"(?:what|where|when|who|why|how|which)\S* \w|why\b|{AUXILIARY} (?:he|she|it|they|there)\b"
    )
    parts = re.split(rf"(?:,? and |\? +(?:and )?)(?={second})", question, flags=re.IGNORECASE)
    return parts if re.match(ASKING, direct(parts[0])) else [question]


def is_yes_or_no(asked: str) -> bool:
    return bool(re.match(rf"(?:{AUXILIARY}|any\w*)\b", asked))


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
        r"|(?:for )?how (?:many|much|long|often)|what|which|whose|who|where|when|why|how|count"
        rf"|is it true that|any|(?:{FINDING})(?: the (?:{FILM}|moment))?"
        r"(?: where| when| with)?)\b"
    )
    filler = (
        rf"\b(?:{AUXILIARY}|there|ever|so far|in (?:all|total)|(?:the )?(?:{ORDINAL}) time"
        r"|on screen|anywhere|happen\w*|going on|appears?|shown|show(?:s|ed)? up|visible|seen"
        r"|(?:you|we|i) see|at the (?:very )?(?:start|beginning|end))\b"
    )
    text = re.sub(filler, "", re.sub(opening, "", re.sub(SOMEONE, "a person", asked)))
    return " ".join(text.split()).strip(" ,") if terms(text) else ""


def things_in(asked: str) -> list[str]:
    """The things that a question names: "the old man's red hat" gives "red hat"."""
    owner = (
        r"\b(?!(?:what|where|who|it|that|there|s?he)')"
        r"(?:(?:the|an?) (?:[\w-]+ ){0,2})?[\w-]+(?:'s|s') "
    )
    text = re.sub(owner, "the ", re.sub(SOMEONE, "a person", asked))
    return noun_phrases(text, f"{PROPERTY}|{FILM}|{ORDINAL}|different")


def subject_of(asked: str) -> str:
    things = things_in(asked)
    if is_about_coming_and_going(asked) or asked.startswith(("how many", "count")):
        return next(iter(things), "")
    # In "did anyone ride a camel", it is the camel that may be missing.
    return next(iter([one for one in things if one not in ("person", "people")] + things), "")


def events_of(asked: str) -> list[str]:
    """The things whose order is asked for, where the question lists them."""
    if pair := re.match(rf"{AUXILIARY} (.+?) (?:before or after|before|after) (.+)", asked):
        return [target_of(pair[1]) or pair[1], target_of(pair[2]) or pair[2]]
    # The things stand before or after the asking: "tea or milk, which came first".
    ranked = r"\b(?:first|last|earlier|later|order)\b"
    clauses = re.split(r":|,(?=.*\bwhich\b)", asked)
    listed = max(clauses, key=lambda one: bool(re.search(r",| or | and ", one)))
    lead, rest = [*re.split(ranked, listed, maxsplit=1), ""][:2]
    listed = re.sub(ranked, "", rest if re.match(r"wh|in wh", lead) and rest else listed)
    events = [target_of(event.strip()) for event in re.split(r"[,:]|\bor\b|\band\b", listed)]
    return [event for event in events if event] if sum(map(bool, events)) > 1 else []


def ordinal_of(asked: str) -> int:
    # After a preposition it names a place, as in "on the second floor".
    placed = rf"\b(?:on|in|into|onto|to|at|from) the (?:{ORDINAL}) (?!time|one|{FILM})\w+"
    placed += r"|\b(?:what|which) second\b"
    if found := re.search(rf"\b({ORDINAL})\b", re.sub(placed, "", asked)):
        return ORDINALS[found[1]]
    if re.search(r"\b(?:(?:at|near) the (?:very )?(?:start|beginning)|earlier)\b", asked):
        return 1
    return -1 if re.search(r"\b(?:(?:at|near|in) the (?:very )?end|ends? up|later)\b", asked) else 0


def _is_bare(phrase: str) -> bool:
    """Whether it says no more than "this video"."""
    return not terms(re.sub(rf"\b(?:{FILM}|whole|entire)\b", "", phrase.lower()))
