"""The contract as rules draft it from a question's grammar. They know English only; a question
in another language is searched for as it stands, and a capable model completes the draft."""

import re

from backglance.graph.anchors import ORDINALS, clock_anchor
from backglance.graph.contract import Contract
from backglance.memory.words import FUNCTION_WORDS, terms
from backglance.prompts.questions import EvidenceKind, Strategy

AUXILIARY = r"(?:is|are|was|were|am|do|does|did|has|have|had|can|could|will)"
ASKING = rf"(?:what|whats|what's|which|who|whose|where|when|why|how|in what|in which|for how|{AUXILIARY})\b"
FILM = r"(?:video|clip|scene|part|bit|footage|shot|section|segment|recording|tutorial|lesson)"
NOW = r"\b(?:right now|just now|now|currently|at the moment|at present|at this (?:moment|point))\b"
ORDINAL = "|".join(ORDINALS)

SPEAKING = r"say|says|said|saying|tells?|told|mention\w*|speak\w*|spoken?|talk\w* about|hear\w*|explain\w*|recommend\w*|narrat\w+|asks?|asked|according to"
WRITING = r"written|writing|text|words?|letters?|digits?|numbers?|caption\w*|title\w*|subtitle\w*|labell?\w*|signs?|logo|printed|named?|names|listed|slides?|heading|plate|date|price|score|url|password|code|error|brand|spell\w*|reads?"
KINDS: list[tuple[EvidenceKind, str]] = [
    (
        "summary",
        rf"^(?:summari[sz]e|recap|describe the {FILM})|\b(?:main (?:idea|topic|point)|overall)\b|^what(?:'s| is| was) (?:this|it|the {FILM}|this {FILM})(?: all)? about|^what (?:has )?happen(?:ed|s)\W*$",
    ),
    (
        "when",
        r"^(?:when|at what (?:time|point|moment)|what time (?:does|did|do)|how long (?:is|was|does|did) (?!.*\b(?:say|said)\b)|(?:find|show me) )",
    ),
    ("times", r"\bhow (?:many (?:\w+ )?(?:times|rounds|reps|repetitions|laps|sets)|often)\b"),
    ("count", rf"^(?:how many|count )(?!.*\b(?:{SPEAKING})\b)"),
    (
        "order",
        r"\b(?:what|which|the) (?:order|sequence)\b|\b(?:first|last|earlier|later)(?:\W*$|,|:| to \w+)|\bbefore or after\b|^(?:did|does|was|were|is) .+ (?:before|after) ",
    ),
    (
        "written",
        r"\b(?:signs?|captions?|text|labels?|slides?|screen|card|banner|title)(?: \w+)? (?:say|says|said|reads?)\b",
    ),
    ("said", rf"\b(?:{SPEAKING})\b"),
    ("look", r"^what colou?r|^where\b"),
    ("written", rf"\b(?:{WRITING})\b"),
    ("exists", rf"^(?:{AUXILIARY}|any)\b(?!.* or )"),
]
STRATEGIES: dict[EvidenceKind, Strategy] = {
    "summary": "overview",
    "when": "scan",
    "times": "scan",
    "count": "scan",
    "order": "scan",
    "exists": "scan",
}
# Words that ask for a property of a thing, and so do not name anything to be seen.
PROPERTY = r"(?:colou?rs?|kinds?|types?|sorts?|brand|make|breed|size|shape|model|way|direction|side|order|time|point)"


def draft(question: str, now: float) -> Contract:
    span, rest = clock_anchor(re.sub(r"\([^)]*\)\s*$", "", question), now)
    setting, asked = split_setting(rest)
    asked = asked.strip(" ?.!,").lower()
    kind = next((kind for kind, pattern in KINDS if re.search(pattern, asked)), "look")
    present = (
        re.search(NOW, asked)
        or (re.search(r"^what (?:is|are|am|'s) .*\b(?:doing|happening)$", asked)
        and not setting
        and not span)
    )
    future = re.search(r"^(?:tell|let|alert|notify) me (?:know )?(?:when|if|as soon as)\b ?", asked)
    asked = re.sub(NOW, "", asked[future.end() :] if future else asked).strip()

    relative = re.search(
        r"(?:\b(?:right|just|immediately) )?\b(before|after|while|when(?<!^when)) (?!or )(.+)",
        asked,
    )
    if kind in ("order", "said") or (relative and not terms(relative[2])):
        relative = None
    main = asked[: relative.start()].strip() if relative and relative.start() else asked
    return Contract(
        target=target_of(main) or (relative[2] if relative else asked) or question,
        setting=setting,
        subject=subject_of(main) if kind in ("look", "exists", "written", "count") else "",
        kind="when" if future else kind,
        scope="future" if future else "now" if present else "past",
        strategy="newest" if present else STRATEGIES.get(kind, "search"),
        point_of_view="the camera wearer" if re.search(r"\b(?:i|my)\b", asked) else "an onlooker",
        events=events_of(asked) if kind == "order" else [],
        start=span.start if span else None,
        end=span.end if span else None,
        relation=("during" if relative[1].startswith("wh") else relative[1])
        if relative
        else "none",  # type: ignore[arg-type]
        anchor=relative[2] if relative else "",
        ordinal=ordinal_of(asked),
    )


def split_setting(question: str) -> tuple[str, str]:
    """Part a phrase that says where in the video to look from what is asked."""
    lead = re.match(
        rf"(?:in|during|at|on|from) (.+?),? +(?={ASKING})(?<=, )", question, re.IGNORECASE
    )
    if lead and not re.match(ASKING, question, re.IGNORECASE):
        return lead[1], question[lead.end() :]
    inner = re.search(
        rf"\b(?:in|during|from) (?:the|that|this) ((?:[\w'-]+ ){{0,4}}{FILM}\b(?: (?:with|where|about|of) [^,?]+)?)",
        question,
        re.IGNORECASE,
    )
    if inner:
        named = inner[1] if " " in inner[1] else ""
        return named, " ".join((question[: inner.start()] + question[inner.end() :]).split())
    return "", question


def target_of(asked: str) -> str:
    """The question as a description: "when does the dog jump" becomes "the dog jump"."""
    text = re.sub(
        rf"^(?:(?:at |in |for )?(?:what|which)(?:'s)? {PROPERTY}(?: of)?|how (?:many|much|long|often)(?: \w+)?? times|how (?:many|much|long|often)|what's|whats|what|which|whose|who|where|when|why|how|find|show me|count)\b",
        "",
        asked,
    )
    text = re.sub(
        rf"\b(?:{AUXILIARY}|there|ever|so far|in (?:all|total)|(?:the )?(?:{ORDINAL}) time|on screen|happen\w*|appears?|shown|visible|seen|you see)\b",
        "",
        text,
    )
    return " ".join(text.split()).strip(" ,") if terms(text) else ""


def subject_of(asked: str) -> str:
    """The thing whose presence the question takes for granted, or asks about."""
    stop = "|".join(
        FUNCTION_WORDS | {"near", "under", "behind", "next", "out", "up", "down", "off"}
    )
    noun_phrase = rf"((?:(?!(?:{stop})\b)[\w-]+(?:'s)? ?){{1,4}})"
    forms = [
        rf"^how many (?:different |separate )?{noun_phrase}",
        rf"^(?:{AUXILIARY} (?:there|you see)(?: ever)?|any) (?:an? |any |the )?{noun_phrase}",
        rf"^(?:what|which) (?:(?:kinds?|types?|sorts?|brand|breed|make) of )?(?!{PROPERTY}\b){noun_phrase}",
        rf"\b(?:the|an?|his|her|their|my) (?!{PROPERTY}\b){noun_phrase}",
    ]
    for form in forms:
        if found := re.search(form, asked):
            first, *others = found[1].split("'s ")[-1].split()
            # A participle after the noun starts the rest of the sentence.
            cut = next((i for i, word in enumerate(others) if re.search("(ing|ed)$", word)), 4)
            return " ".join([first, *others[:cut]])
    return ""


def events_of(asked: str) -> list[str]:
    """The things whose order is asked for, where the question lists them."""
    if pair := re.match(rf"{AUXILIARY} (.+?) (?:before or after|before|after) (.+)", asked):
        return [target_of(pair[1]), target_of(pair[2])]
    listed = re.split(r"[:,]|\b(?:first|last|earlier|later)\b", asked, maxsplit=1)[-1]
    events = [event.strip() for event in re.split(r",|\bor\b|\band\b", listed) if terms(event)]
    return events if len(events) > 1 else []


def ordinal_of(asked: str) -> int:
    if found := re.search(rf"\b({ORDINAL})\b", asked):
        return ORDINALS[found[1]]
    if re.search(r"\b(?:at the (?:very )?(?:start|beginning)|opening (?!the|a\b)|earlier)", asked):
        return 1
    return -1 if re.search(r"\b(?:at the (?:very )?end|closing (?!the|a\b)|later)", asked) else 0
