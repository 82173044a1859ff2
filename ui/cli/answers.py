"""Answers, evidence and traces as lines of text."""

import json
from typing import TYPE_CHECKING

from backglance.video.clock import clock

if TYPE_CHECKING:
    from backglance.api import Answer, Citation, Step
    from backglance.memory.evidence import Evidence
    from backglance.models.usage import Usage

QUOTE, STEP_RESULT = 160, 300
VERBATIM = ("speech", "screen_text")


def span(start: float, end: float) -> str:
    return clock(start) if clock(start) == clock(end) else f"{clock(start)}-{clock(end)}"


def counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"


def evidence_line(piece: Evidence) -> str:
    from backglance.memory.words import shorten

    text = shorten(piece.text, QUOTE)
    text = f'"{text}"' if text and piece.kind in VERBATIM else text
    return f"{span(piece.start, piece.end):<11}  {piece.kind.replace('_', ' '):<11}  {text}".strip()


def answer_lines(answer: Answer, name_files: bool = False) -> list[str]:
    """`name_files` says where each citation lies, for a source of several files."""
    lines = answer.text.splitlines() or [""]
    if answer.choice:
        lines[0] = f"({answer.choice}) {lines[0]}"
    if answer.status != "answered":
        lines[-1] += f" [{answer.status.replace('_', ' ')}]"
    for number, citation in enumerate(answer.citations, 1):
        lines.append(f"  [{number}] {evidence_line(citation)}{place(citation, name_files)}")
    return lines + [f"  Note: {note}" for note in answer.notes]


def step_lines(step: Step) -> list[str]:
    from backglance.memory.words import shorten

    arguments = json.dumps(step.arguments, ensure_ascii=False, default=str)
    head = " ".join(filter(None, [step.node, step.tool, arguments if step.arguments else ""]))
    lines = [f"> {head} ({usage_text(step.usage)})"]
    if step.result:
        lines.append(f"    {shorten(step.result, STEP_RESULT)}")
    if frames := [clock(piece.moment) for piece in step.shown if piece.kind == "frame"]:
        lines.append(f"    frames shown: {', '.join(frames)}")
    return lines


def usage_text(usage: Usage) -> str:
    costs = [
        counted(usage.model_calls, "model call"),
        counted(usage.images, "image"),
        counted(usage.prompt_tokens + usage.output_tokens, "token"),
    ]
    return ", ".join([*(costs if usage.model_calls else []), f"{usage.seconds:.1f} s"])


def place(citation: Citation, name_files: bool) -> str:
    facts = [f"camera {citation.camera}"] if citation.camera else []
    if name_files and citation.file:
        facts.append(f"{citation.file} at {clock(citation.offset or 0)}")
    if citation.recorded:
        facts.append(f"recorded {citation.recorded:%Y-%m-%d %H:%M:%S}")
    if citation.expired:
        facts.append("footage no longer kept")
    return f"  ({', '.join(facts)})" if facts else ""
