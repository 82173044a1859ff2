"""Your own questions, one JSON object a line."""

from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, StringConstraints

from backglance.evals.datasets.dataset import Dataset, letters_by_id, mark_exact
from backglance.evals.files import Row, convert_rows
from backglance.evals.sample import RIGHT, EvalSample, Expected, Text
from backglance.video.clock import parse_time

Time = Annotated[float, BeforeValidator(parse_time)]


class QuestionLine(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: Text
    video: Text
    question: Text
    options: tuple[Text, ...] = ()
    answer: Annotated[str, StringConstraints(strip_whitespace=True, to_upper=True)] = ""
    expected: Expected | None = None
    before: tuple[Text, ...] = ()
    kind: Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)] | None = None
    at: Time | None = None
    evidence: tuple[tuple[Time, Time], ...] | None = None


def read(path: Path, root: Path) -> list[EvalSample]:
    def convert(row: Row) -> list[EvalSample]:
        line = QuestionLine.model_validate(row)
        return [
            EvalSample(
                **line.model_dump(exclude={"video", "answer", "kind"}),
                video=root / line.video,
                form="open" if line.expected else "choice",
                key=RIGHT if line.expected else line.answer,
                tags=(f"kinds:{line.kind}",) if line.kind else (),
            )
        ]

    return convert_rows(path, convert)


DATASET = Dataset("Custom questions", ("questions.jsonl",), read, letters_by_id, mark_exact)
