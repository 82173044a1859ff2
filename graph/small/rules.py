"""The contract as rules draft it.

They know English only. A question in another language is searched for as it stands.
"""

import re

from backglance.graph.contract import Contract
from backglance.graph.small.grammar import (
    AUXILIARY,
    FILM,
    events_of,
    is_about_coming_and_going,
    is_english,
    ordinal_of,
    split_setting,
    subject_of,
    target_of,
)
from backglance.memory.records import Span
from backglance.memory.words import terms
from backglance.prompts.questions import EvidenceKind, Relation, Scope, Strategy
from backglance.watch.alerts.trigger import WAITING

NOW = r"\b(?:right now|just now|now|currently|at the moment|at present|at this (?:moment|point))\b"
SO_FAR = r"\b(?:up (?:to|until)|until|till|by) now\b"
POLITE = (
    r"^(?:(?:please|hey|ok|so|and),? )*(?:(?:can|could|would) you (?:please )?(?!see|hear))?"
    r"(?:tell me (?!when|if|as soon)|give me an? )?|,? please$"
)
ACCUMULATING = r"\b(?:in (?:all|total)|so far|altogether|different)\b"
SPEAKING = (
    r"says?|said|saying|tells?|told|mention\w*|speak\w*|spoken?|talk\w* about|hear\w*|explain\w*"
    r"|recommend\w*|suggest\w*|narrat\w+|asks?|asked|according to"
)
# "Where" before one of these asks for a place in the video.
PRESENTING = r"open|launch|run|install|click|type|show|introduce|define|cover|discuss|demonstrate"
SURFACES = (
    r"signs?|captions?|text|labels?|slides?|screen|card|banner|title|board|page|button|poster"
    r"|notice|message"
)
WRITING = (
    r"written|writing|text|words?|letters?|digits?|numbers?|caption\w*|title\w*|labell?\w*|logo"
    r"|printed|named?|names|called|listed|heading|plate|date|price|score|url|website|password"
    r"|code|error|brand|spell\w*|reads?"
)
# The first that fits decides.
KINDS: list[tuple[EvidenceKind, str]] = [
    (
        "summary",
        rf"^(?:summar\w+|recap|tl;?dr|describe th\w+ {FILM})|\bmain (?:idea|topic|point)\b",
    ),
    ("summary", rf"^what(?:'?s| is| was) (?:this|it|(?:the|this) {FILM})(?: all)? about$"),
    ("summary", r"^(?:what|which|list)\b.*\b(?:topics|key points|takeaways)\b"),
    ("summary", r"^what (?:has )?happen(?:ed|s)(?: so far)?$"),
    ("when", r"^(?:when|at what (?:time|point|moment)|what time (?:does|did|do)|find|show me)\b"),
    ("when", rf"^how long {AUXILIARY} (?!.*\b(?:{SPEAKING})\b)"),
    ("when", rf"^where (?:does|do|did) (?:the )?\w+ (?:{PRESENTING}|{SPEAKING}) "),
    ("times", r"\bhow (?:many (?:\w+ )?(?:times|rounds|reps|repetitions|laps|sets)|often)\b"),
    ("count", rf"^(?:how many|count )(?!.*\b(?:{SPEAKING})\b)"),
    ("order", r"\b(?:what|which|the) (?:order|sequence)\b|\bbefore or after\b"),
    ("order", r"\b(?:first|last|earlier|later)(?:$|,|:| to \w+| .* or )"),
    ("order", rf"^{AUXILIARY} .+ (?:before|after) "),
    ("written", rf"\b(?:{SURFACES})\b.* (?:says?|said|reads?)\b|\bit (?:says?|reads?)\b"),
    ("said", rf"\b(?:{SPEAKING})\b"),
    ("direction", r"\b(?:which|what) (?:way|direction)\b"),
    ("look", r"^what colou?r|^where\b"),
    ("exists", rf"^(?:{AUXILIARY} (?:there|you see)|any)\b(?!.* or )"),
    ("written", rf"\b(?:{WRITING})\b"),
    ("exists", rf"^{AUXILIARY}\b(?!.* or )"),
]
SCANNING = ("when", "times", "order", "exists")
RELATIONS: dict[str, Relation] = {
    "before": "before",
    "after": "after",
    "while": "during",
    "when": "during",
}


def draft(question: str, span: Span | None = None) -> Contract:
    """`span` is the range that the question named, whose words are no longer in it."""
    setting, asked = split_setting(re.sub(r"\([^)]*\)", "", question))
    asked = re.sub(POLITE, "", re.sub(SO_FAR, "so far", asked.strip(" ?.!,").lower()))
    scope = "past" if span else _scope(asked, placed=bool(setting))
    asked = " ".join(re.sub(f"{NOW}|{WAITING.pattern}", "", asked).split())
    kind = next((kind for kind, pattern in KINDS if re.search(pattern, asked)), "look")
    if scope == "future":
        kind = "when"
    elif kind == "summary" and (scope == "now" or (span and span.end - span.start < 10)):
        kind = "look"
    main, relation, anchor = _anchored(asked) if kind not in ("order", "said") else (asked, "", "")
    over_time = is_about_coming_and_going(asked) or re.search(ACCUMULATING, asked)
    scans = kind in SCANNING or (kind == "count" and over_time)
    strategy: Strategy = "scan" if scans else "overview" if kind == "summary" else "search"
    # The grammar is English, and would find a subject to miss in any other language too.
    has_subject = kind not in ("said", "summary", "order") and is_english(asked)
    return Contract(
        target=target_of(main) or anchor or setting or asked or question,
        setting=setting,
        subject=subject_of(main) if has_subject else "",
        kind=kind,
        scope=scope,
        strategy="newest" if scope == "now" else strategy,
        point_of_view="the camera wearer" if re.search(r"\b(?:i|my)\b", asked) else "an onlooker",
        events=events_of(asked) if kind == "order" else [],
        start=span.start if span else None,
        end=span.end if span else None,
        relation=RELATIONS.get(relation, "none"),
        anchor=anchor,
        ordinal=ordinal_of(asked),
    )


def words_spoken(target: str) -> str | None:
    """What follows the verb in "he says sorry". None if the target is not about speech."""
    verb = re.search(rf"\b(?:{SPEAKING})\b", target)
    return target[verb.end() :].strip() if verb else None


def _scope(asked: str, placed: bool) -> Scope:
    if WAITING.search(asked):
        return "future"
    if placed and not re.search(NOW, asked):
        return "past"
    ongoing = re.search(r"^what(?:'?s| is| are| am)\b.*\b(?:doing|happening|going on)$", asked)
    return "now" if re.search(NOW, asked) or ongoing else "past"


def _anchored(asked: str) -> tuple[str, str, str]:
    """Split "who came in after the dog left" into its main part, "after", and the event."""
    found = re.search(rf"(?: (?:right|just|immediately))? ({'|'.join(RELATIONS)}) (.+)", asked)
    if found := found or re.match(r"(before|after|while) ([^,]+),", asked):
        main = asked[: found.start()] + asked[found.end() :]
        if terms(found[2]):
            return main.strip(), found[1], target_of(found[2]) or found[2]
    return asked, "", ""
