"""Said and written: find the words, reading small print afresh where the glance missed it."""

import re

from backglance.errors import InputError
from backglance.graph.case import Case
from backglance.graph.contract import Contract
from backglance.graph.solvers.looking import best_frames
from backglance.graph.solvers.presence import is_there, none_found
from backglance.graph.solvers.weighing import quotes_an_option
from backglance.graph.state import Finding
from backglance.memory.evidence import Evidence, from_record, joined
from backglance.memory.records import Span
from backglance.memory.retrieval import best_in
from backglance.memory.words import terms
from backglance.tools.looking import read_text

ON_TOPIC = 0.15


def said(case: Case, contract: Contract, scene: Span) -> Finding:
    lens = case.lens
    with case.step("investigate", "transcript", start=scene.start, end=scene.end):
        query = lens.query(contract.target)
        lines = [from_record(hit.record) for hit in best_in(lens.view, query, "speech", scene, 3)]
        speech = lens.view["speech"]
        lines = lines or list(map(from_record, speech.records(speech.within(scene)[-3:])))
    topic = re.search(r"\b(?:about|mention\w*) (?!about)([^?.]+)", case.request.question.lower())
    if lines and topic and not quotes_an_option(case, contract, scene):
        on_topic = _on_topic(case, contract, scene, topic[1])
        if not on_topic:
            return none_found(f"a mention of {topic[1]}", case, contract, scene)
        lines = joined(on_topic, lines)[:3]
    if lines:
        return Finding(evidence=lines)
    if len(lens.view["screen_text"].within(scene)):  # "What does the sign say?"
        return written(case, contract, scene)
    return none_found("speech", case, contract, scene)


def _on_topic(case: Case, contract: Contract, scene: Span, topic: str) -> list[Evidence]:
    """A line that bears on the topic: in the scene, in a kindred word there, or anywhere."""
    lens, speech = case.lens, case.lens.view["speech"]
    wide = scene if contract.setting else lens.span(contract.start, contract.end)
    near, far = (best_in(lens.view, lens.query(topic), "speech", span, 1) for span in (scene, wide))
    roots = tuple(term for term in terms(topic) if len(term) > 3)  # "tamping" and "tamper"
    inside = speech.records(speech.within(scene))
    found = [
        *(hit.record for hit in near if hit.score >= ON_TOPIC),
        *(line for line in inside if any(term.startswith(roots) for term in terms(line.text))),
        *(hit.record for hit in far if hit.score >= 2 * ON_TOPIC),
    ]
    return list(map(from_record, found[:1]))


def written(case: Case, contract: Contract, scene: Span) -> Finding:
    lens, frames = case.lens, best_frames(case, contract, scene)
    lines: list[Evidence] = []
    for piece in frames if "read_text" in case.method.tools else []:
        with case.step("investigate", "read_text", time=piece.moment) as step:
            try:
                step.result, found = read_text(lens, piece.moment)
            except InputError:
                break
            lines += found
            lens.show([piece, *found])
    # In "what is on the board", any writing settles it; in "what phone number", it does not.
    sought = re.search(
        rf"\b(?:what|which) {re.escape(contract.subject)}", case.request.question, re.I
    )
    settled = (
        not contract.subject or (lines and not sought) or quotes_an_option(case, contract, scene)
    )
    if settled or is_there(case, contract.subject, contract.target, scene, frames[:2]):
        return Finding(evidence=[*lines, *frames])
    return none_found(contract.subject, case, contract, scene)
