"""Said and written: find the words, reading small print afresh where the glance missed it."""

import re

from backglance.errors import InputError
from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.small.grammar import ASKING
from backglance.graph.small.options import quotes_an_option
from backglance.graph.small.solvers.looking import best_frames
from backglance.graph.small.solvers.presence import none_found, subject_verdict
from backglance.graph.state import Finding
from backglance.memory.evidence import Evidence, dedupe, from_record
from backglance.memory.records import Span
from backglance.memory.retrieval import best_in
from backglance.memory.words import stretch, terms

ON_TOPIC = 0.15


def said(context: NodeContext, contract: Contract, scene: Span) -> Finding:
    reader = context.reader
    with context.step("investigate", spoken=contract.target):
        query = reader.query(contract.target)
        lines = [from_record(hit.record) for hit in best_in(reader.view, query, "speech", scene, 3)]
        speech = reader.view["speech"]
        lines = lines or list(map(from_record, speech.records(speech.within(scene)[-3:])))
    topic = re.search(r"\b(?:about|mention\w*) (?!about)([^?.]+)", contract.question)
    if lines and topic and not quotes_an_option(context, contract, scene):
        on_topic = _on_topic(context, contract, scene, topic[1])
        if not on_topic:
            return none_found(f"a mention of {topic[1]}", context, contract, scene)
        lines = dedupe(on_topic, lines)[:3]
    if lines:
        return Finding(evidence=lines)
    if len(reader.view["screen_text"].within(scene)):  # "What does the sign say?"
        return written(context, contract, scene)
    silent = f"Nobody speaks {stretch(scene)}."
    return Finding(text=silent, status="not_found", guess=not re.match(ASKING, contract.question))


def _on_topic(context: NodeContext, contract: Contract, scene: Span, topic: str) -> list[Evidence]:
    """A line that bears on the topic: in the scene, in a kindred word there, or anywhere."""
    reader, speech = context.reader, context.reader.view["speech"]
    wide = scene if contract.setting else reader.span(contract.start, contract.end)
    near, far = (
        best_in(reader.view, reader.query(topic), "speech", span, 1) for span in (scene, wide)
    )
    roots = tuple(term for term in terms(topic) if len(term) > 3)  # "tamping" and "tamper"
    inside = speech.records(speech.within(scene))
    found = [
        *(hit.record for hit in near if hit.score >= ON_TOPIC),
        *(line for line in inside if any(term.startswith(roots) for term in terms(line.text))),
        *(hit.record for hit in far if hit.score >= 2 * ON_TOPIC),
    ]
    return list(map(from_record, found[:1]))


def written(context: NodeContext, contract: Contract, scene: Span) -> Finding:
    frames = best_frames(context, contract, scene)
    lines: list[Evidence] = []
    for piece in frames if "read_text" in context.method.tools else []:
        try:
            found = context.call("investigate", "read_text", time=piece.moment).evidence
        except InputError:
            break
        lines += found
        with context.step("investigate", times=[piece.moment]):
            context.show([piece, *found])
    if contract.subject and not quotes_an_option(context, contract, scene):
        verdict = subject_verdict(context, contract, scene)
        if verdict.absent:
            missing = none_found(contract.subject, context, contract, scene)
            return missing.model_copy(update={"guess": bool(lines)})
        return Finding(evidence=[*lines, *frames], guess=verdict.odds < 0)
    return Finding(evidence=[*lines, *frames])
