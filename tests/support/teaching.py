"""A teacher for the puzzles: a fake model that picks the right tool, as `eval` records it."""

import re
from pathlib import Path

from backglance.evals.datasets import DATASETS
from support.fakes import question_in
from support.server import ToolCall
from support.stories import replying

DETECT = '<tool_call>{"name": "detect", "arguments": {"time": 0.1, "name": "red ball"}}</tool_call>'


def taught_by_eval(cli, puzzles, out="teacher"):
    """The file of its records. It knows the keys, but gets every "length" question wrong."""
    samples = DATASETS["custom"].load(puzzles)

    def teach(request):
        question = question_in(request)
        time = float(next(iter(re.findall(r"\d\.\d", question)), 0))
        if time and len(request.body["messages"]) == 1:
            if "balls" in question:
                return ToolCall("detect", {"time": time, "name": "red ball"})
            return ToolCall("read_text", {"time": time})
        asked = next(
            one
            for one in samples
            if one.question == question
            and all(f"{a}. {b}" in request.text for a, b in zip("ABCD", one.options, strict=True))
        )
        cited = [f"frame@{time}"] if "balls" in question else []
        status = "answered" if cited else "unsure"
        choice = asked.key if time else min({"A", "B"} - {asked.key})
        return ToolCall(
            "answer", {"evidence": cited, "status": status, "text": "So.", "choice": choice}
        )

    cli.reply = replying(tools=teach)
    assert cli("eval", "custom", puzzles, "--method", "eventmem", "--out", out).code == 0
    return Path(out, "eventmem", "records.jsonl")
