"""The warm start's examples: a teacher's calls in their right form, with the choice left open."""

import json
import logging
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from backglance.errors import InputError
from backglance.evals.files import convert_rows
from backglance.evals.sample import EvalRecord, EvalSample
from backglance.evals.training.game import Game, Position
from backglance.graph.capable.conversation import ANSWER
from backglance.graph.capable.labels import LABEL, label_all
from backglance.graph.results import Answer, Step

log = logging.getLogger("backglance")


class Teacher:
    """The right answers in the records of an `eval`, as far as they are to these questions."""

    def __init__(self, path: Path, samples: Sequence[EvalSample], tools: Collection[str]) -> None:
        def read(row: Any) -> list[tuple[tuple[str, str], Answer]]:
            record = EvalRecord.model_validate(row)
            asked = record.sample.id, record.sample.question
            return [(asked, Answer.model_validate(record.answer))] if record.correct else []

        right = dict(convert_rows(path, read))
        self.samples = [sample for sample in samples if (sample.id, sample.question) in right]
        self._answers = {sample.id: right[sample.id, sample.question] for sample in self.samples}
        self._calls = {
            id_: [step for step in answer.trace if step.tool in tools and step.node != "refine"]
            for id_, answer in self._answers.items()
        }
        self._examples = {call.tool: call for calls in self._calls.values() for call in calls}
        if not self._examples:
            raise InputError(f"{path} has no call that led to a right answer to these questions.")
        if unused := ", ".join(tool for tool in tools if tool not in self._examples):
            log.warning("The warm start leaves out what the teacher never called: %s.", unused)

    def content(self) -> list[object]:
        """All that the lessons take from the records."""
        taught = {"text", "choice", "status", "count", "citations"}
        return [
            (id_, answer.model_dump(include=taught), [(c.tool, c.arguments) for c in calls])
            for (id_, answer), calls in zip(
                self._answers.items(), self._calls.values(), strict=True
            )
        ]

    def lessons(self, game: Game, sample: EvalSample) -> Iterator[tuple[Position, str]]:
        """Each turn, with the reply to learn. Every opening is shown once, so none is preferred."""
        own = self._calls[sample.id]
        # Choosing deep inside the JSON, a tiny model settles on one tool for all questions.
        cue = " ".join(sample.question.split()[:2]) if game.alone else ""
        # If it cited nothing that its calls added, no label tells which route shows the answer.
        cited = label_all(self._answers[sample.id].citations, {}).keys()
        traceable = not own or bool(cited - _shown(game.play(sample, [])))
        for calls in self._routes(own):
            replies: list[str] = []
            while (position := game.play(sample, replies)).messages and len(replies) < len(calls):
                call = calls[len(replies)]
                replies.append(_written(call.tool, call.arguments, "" if replies else cue))
                yield position, replies[-1]
            verdict = self._verdict(sample, position)
            answer = _written(ANSWER.name, verdict, "" if calls else cue)
            if position.messages and (
                calls == own or (traceable and verdict["status"] == "answered")
            ):
                yield position, answer
            elif position.messages and not calls:  # To answer at once is shown, but no guess.
                yield position, answer.partition('", "arguments"')[0]

    def _routes(self, own: list[Step]) -> Iterator[list[Step]]:
        """No call, the teacher's own, and a call of each other tool, aimed where its own were."""
        yield []
        aim = {name: value for call in reversed(own) for name, value in call.arguments.items()}
        for tool, example in self._examples.items():
            arguments = {name: aim.get(name, value) for name, value in example.arguments.items()}
            borrowed = Step(node="tools", tool=tool, arguments=arguments)
            yield own if own and own[0].tool == tool else [borrowed]

    def _verdict(self, sample: EvalSample, position: Position) -> dict[str, Any]:
        """The teacher's, but unsure where this route has not shown all that the teacher cited."""
        answer = self._answers[sample.id]
        shown, cited = _shown(position), label_all(answer.citations, {})
        return {
            "evidence": [label for label in cited if label in shown],
            "status": answer.status if shown >= cited.keys() else "unsure",
            "text": answer.text,
            # An option's own words can be copied from a result, which a letter cannot.
            "choice": answer.choice and sample.options[ord(answer.choice) - ord("A")],
        } | answer.model_dump(include={"count"}, exclude_none=True)


def _shown(position: Position) -> set[str]:
    return set(LABEL.findall(" ".join(message.text for message in position.messages)))


def _written(name: str | None, arguments: dict[str, Any], cue: str) -> str:
    call = json.dumps({"name": name, "arguments": arguments}, ensure_ascii=False)
    return (cue and f"{cue} {name}\n") + f"<tool_call>{call}</tool_call>"
