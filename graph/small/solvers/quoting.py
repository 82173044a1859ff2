"""Said and written: find the words, reading small print afresh where the glance missed it."""

import re

from backglance.errors import InputError
from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.small.grammar import ASKING
from backglance.graph.small.options import quotes_an_option
from backglance.graph.small.solvers.looking import best_frames
from backglance.graph.small.solvers.passages import unmentioned
from backglance.graph.small.solvers.presence import none_found, subject_verdict
from backglance.graph.state import Finding
from backglance.memory.evidence import Evidence, from_record
from backglance.memory.records import Span
from backglance.memory.retrieval import best_in
from backglance.memory.words import stretch


def said(context: NodeContext, contract: Contract, scene: Span) -> Finding:
    reader = context.reader
    with context.step("investigate", spoken=contract.target):
        query = reader.query(contract.target)
        lines = [from_record(hit.record) for hit in best_in(reader.view, query, "speech", scene, 3)]
        speech = reader.view["speech"]
        lines = lines or list(map(from_record, speech.records(speech.within(scene)[-3:])))
    # Without options, the passages have been judged already.
    if lines and context.request.options and not quotes_an_option(context, contract, scene):
        span = scene if contract.setting else context.asked_span(contract)
        if none := unmentioned(context, contract, span):
            return none
    if lines:
        return Finding(evidence=lines)
    if len(reader.view["screen_text"].within(scene)):  # "What does the sign say?"
        return written(context, contract, scene)
    silent = f"Nobody speaks {stretch(scene)}."
    return Finding(text=silent, status="not_found", guess=not re.match(ASKING, contract.question))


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
        if verdict.absent and (context.request.options or not lines):
            missing = none_found(contract.subject, context, contract, scene)
            return missing.model_copy(update={"guess": bool(lines)})
        return Finding(evidence=[*lines, *frames], guess=verdict.odds < 0)
    return Finding(evidence=[*lines, *frames])
