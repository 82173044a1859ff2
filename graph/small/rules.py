"""The contract for one English question, given its kind."""

import re

from backglance.graph.contract import Contract
from backglance.graph.small.grammar import (
    FILM,
    FINDING,
    HOW_LONG,
    SOMEONE,
    direct,
    events_of,
    is_about_coming_and_going,
    is_yes_or_no,
    ordinal_of,
    split_setting,
    subject_of,
    target_of,
)
from backglance.memory.phrases import tagged
from backglance.memory.records import Span
from backglance.memory.words import terms
from backglance.prompts.questions import EvidenceKind, Relation, Scope, Strategy
from backglance.watch.alerts.trigger import WAITING

NOW = r"\b(?:right now|just now|now|currently|at the moment|at present|at this (?:moment|point))\b"
ACCUMULATING = r"\b(?:in (?:all|total)|so far|altogether|different)\b"
SPEAKING = (
    r"says?|said|saying|tells?|told|mention\w*|speaks?|speaking|spoken?|talk\w* about|hears?"
    r"|explain\w*|recommend\w*|suggest\w*|narrates?|asks?|asked|according to"
)
SURFACES = (
    r"signs?|captions?|text|labels?|slides?|screen|card|banner|title|board|page|button|poster"
    r"|notice|message"
)
TALKING = rf"{SPEAKING}|talk\w*|discuss\w*|(?:comes?|came|brings?|brought) up"
# A yes or no that turns on a number or on who is who, which finding the thing does not settle.
QUANTIFIED = (
    r"\b(?<!the )(?:two|three|four|five|six|seven|eight|nine|ten|\d+(?= \w+s\b)|again|twice|once"
    r"|(?:at |a )?(?:the )?same|(?<!at )all(?! (?:day|night))|every\w*|both|only|alone"
    r"|(?:more|fewer|less) than)\b"
)
# It asks what to do, which no picture shows.
ADVICE = (
    r"^(?!.*\b(?:see|seen|spot|notice)\b)"
    r"(?:can|.*\b(?:should|must|allowed|supposed to|needs?|can (?:i|we)|(?:can|do|will) you))\b"
)
PRESENTING = r"open|launch|run|install|click|type|show|introduce|define|cover|discuss|demonstrate"
QUOTING = r"word|quot|transcri|whisper|shout|answer|repl|announce"
REPORTED = rf"\b(?:according to|(?:(?:do|does|did) \w+|s?he|they) (?:{SPEAKING}))\b"
UNUSUAL = "something unusual"
SCANNING = ("when", "times", "order", "exists")
RELATIONS: dict[str, Relation] = {
    "before": "before",
    "after": "after",
    "while": "during",
    "when": "during",
}
# The classifier's kinds that the contract knows by another name.
EVIDENCE: dict[str, EvidenceKind] = {"wait": "when", "fact": "look", "unusual": "exists"}
# What an English opening leaves for the classifier to choose from. The first that fits holds.
OPENINGS = {
    rf"when\b(?!.*\b(?:me|us)\b)|{HOW_LONG}|at what (?:time|point|moment|second|minute)": ("when",),
    r"how (?:many (?:\w+ )?times|often)": ("times",),
    rf"how many .*\b(?:{SPEAKING})\b": ("said",),
    r"how many": ("count", "times"),
    r"in wh\w+ order": ("order",),
    r"(?:which|what) (?:way|direction)": ("direction",),
    r"what colou?r": ("look",),
    r"(?:jump|skip)(?: ahead)? to": ("when",),
    rf"(?:{FINDING})\b(?!.*\b(?:slides|what|how)\b)": ("when", "unusual"),
}
# A direct question is of one of these kinds only if it has a word for it. Otherwise a question on
# a subject that the examples lack would get, say, a summary for an answer.
CUES = {
    "when": rf"^(?:\w+ )?wh\w+ (?:is the )?(?:time(?:stamp)?|moment|point|minute|second|{FILM})\b"
    r"(?! of the (?!video)| is (?:shown|it))|\bin the video\b"
    rf"|^where (?:do|does|did) \w+ (?:{PRESENTING}|(?!say\w* (?:s?he|they|it|we))(?:{TALKING}))",
    "summary": r"^(?!.* (?:next|previous) ).*\b(?:happen\w*|going on|went on|about|topics?|points"
    r"|ideas?|takeaways?|gist|miss|cover\w*|summary|looking at|we see"
    rf"|in (?:this|the) {FILM})\b|^what is(?: this)?$",
    "order": r"\b(?:first|last|earlier|later|sooner|before|after|order|sequence|second to)\b",
    "direction": r"\b(?:way|direction|side|left|right|up|down|away|toward|forward|back|head|clock)",
    "count": r"\b(?:number of|total|count|most)|^how m",
    "times": r"\b(?:often|freq|times|regular|repe)",
    "said": rf"\b(?:(?:{TALKING})\b|{QUOTING})",
    "unusual": r"unusual|strange|odd|weird|suspicious|normal|ordinary|interesting|notable|wrong"
    r"|stands? out|worth|should know",
}


def possible_kinds(question: str) -> tuple[str, ...]:
    """Empty where the opening says nothing. What somebody is said to say is not in the picture."""
    kinds, unseen = _by_opening(question), ("look", "fact", "direction", "order")
    reported = re.search(REPORTED, direct(question))
    return tuple("said" if reported and kind in unseen else kind for kind in kinds)


def _by_opening(question: str) -> tuple[str, ...]:
    if found := WAITING.match(question):
        past = any(part == "VBD" for _, part in tagged(question[found.end() :]))
        return ("when", "exists") if past else ("wait", "when")[: 1 + ("when" in found[0])]
    asked = direct(split_setting(question)[1])
    if opened := next((kinds for start, kinds in OPENINGS.items() if re.match(start, asked)), ()):
        return opened
    cued = [kind for kind, cue in CUES.items() if re.search(cue, asked)]
    if re.match(r"(?:(?:in|at|on) )?(?:what|which|who|whose|why|where|how)\b", asked):
        return "look", "fact", "written", *cued
    if not is_yes_or_no(asked) or re.search(r"\b(?:tell|warn|alert|notify|message) me\b", asked):
        return ()
    if re.search(r"\bor\b", asked):
        return "exists", "look", "times", *cued
    return "exists", *(kind for kind in cued if kind in ("said", "order", "unusual"))


def draft(question: str, read_as: str, span: Span | None = None) -> Contract:
    """`span` is the range that the question named, whose words are no longer in it."""
    waits = read_as == "wait" and not span
    setting, asked = split_setting(WAITING.sub("when ", question) if waits else question)
    asked = re.sub(rf"^(?:{HOW_LONG})", "how long", direct(asked))
    scope = (
        "future"
        if waits
        else "past"
        if span
        else _scope(asked, placed=bool(setting or re.search(rf"\b{FILM}\b", question)))
    )
    asked = " ".join(re.sub(NOW, "", asked).split())
    kind: EvidenceKind = EVIDENCE.get(read_as, read_as)  # type: ignore[arg-type]
    if kind == "summary" and (scope == "now" or (span and span.end - span.start < 10)):
        kind = "look"
    main, relation, anchor = _anchored(asked) if kind not in ("order", "said") else (asked, "", "")
    over_time = is_about_coming_and_going(asked) or re.search(ACCUMULATING, asked)
    scans = kind in SCANNING or (kind == "count" and over_time)
    strategy: Strategy = "scan" if scans else "overview" if kind == "summary" else "search"
    has_subject = read_as not in ("said", "summary", "order", "unusual")
    target = UNUSUAL if read_as == "unusual" else target_of(main)
    return Contract(
        question=asked,
        target=target or anchor or setting or asked or question,
        setting=setting,
        subject=subject_of(re.sub(rf"^(?:{FINDING}) ", "", main)) if has_subject else "",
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
        doubt=_doubt(kind, asked),
    )


def words_spoken(target: str) -> str | None:
    """What follows the verb in "he says sorry". None if the target is not about speech."""
    found = re.search(rf"\bword (.+?) (?:{SPEAKING})$|\b(?:{SPEAKING})\b ?(.*)", target)
    return (found[1] or found[2]) if found else None


def _doubt(kind: str, asked: str) -> str:
    if kind in (*SCANNING, "count") and not terms(re.sub(SOMEONE, "person", asked)):
        return "I could not tell what the question is about."
    if kind == "exists" and re.search(QUANTIFIED, asked) and not re.search(ADVICE, asked):
        return "I can tell whether it is there, but not how many or how often."
    return ""


def _scope(asked: str, placed: bool) -> Scope:
    if placed and not re.search(NOW, asked):
        return "past"
    ongoing = re.search(r"^what (?:is|are|am)\b.*\b(?:doing|happening|going on)$", asked)
    return "now" if re.search(NOW, asked) or ongoing else "past"


def _anchored(asked: str) -> tuple[str, str, str]:
    """Split "who came in after the dog left" into its main part, "after", and the event."""
    if re.match(rf"(?:{FINDING})(?: the \w+)? when ", asked):
        return asked, "", ""
    found = re.search(rf"(?: (?:right|just|immediately))? ({'|'.join(RELATIONS)}) (.+)", asked)
    if found := found or re.match(r"(before|after|while) ([^,]+),", asked):
        main = asked[: found.start()] + asked[found.end() :]
        if terms(found[2]):
            return main.strip(), found[1], target_of(found[2]) or found[2]
    return asked, "", ""
