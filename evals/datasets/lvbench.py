"""LVBench: questions on videos of up to two hours, each with the span of its evidence."""

import re
from functools import partial
from pathlib import Path

from backglance.evals.datasets.dataset import Dataset, letters_by_id, mark_exact
from backglance.evals.files import Row, convert_rows, locate, sexagesimal
from backglance.evals.sample import EvalSample

TYPES = {
    "entity recognition": "ER",
    "event understanding": "EU",
    "key information retrieval": "KIR",
    "temporal grounding": "TG",
    "reasoning": "Rea",
    "summarization": "Sum",
}


def read(path: Path, root: Path) -> list[EvalSample]:
    def convert(row: Row) -> list[EvalSample]:
        name = row.get("video_path") or f"{row['key']}.mp4"
        video = locate(root, f"videos/{name}", name, f"data/{name}")
        return [_sample(qa, video) for qa in row.get("qa", [row])]  # lmms-eval has a row each.

    return convert_rows(path, convert)


def _sample(qa: Row, video: Path) -> EvalSample:
    question, *options = re.split(r"\n\s*\([A-D]\)", qa["question"])
    return EvalSample(
        id=qa["uid"],
        video=video,
        question=question,
        options=tuple(options),
        key=qa["answer"],
        evidence=_evidence(qa.get("time_reference") or ""),
        tags=tuple(f"tasks:{TYPES.get(name, name)}" for name in qa["question_type"]),
    )


def _evidence(reference: str) -> tuple[tuple[float, float], ...] | None:
    spans = re.findall(r"(\d+(?::\d+)+)\s*-\s*(\d+(?::\d+)+)", reference)
    times = [sorted(map(sexagesimal, span)) for span in spans]
    # Times are whole seconds, so a span lasts to the end of its last one.
    return tuple((start, end + 1) for start, end in times) or None


DATASET = Dataset(
    "LVBench",
    ("video_info.meta.jsonl", "data/*.parquet"),
    read,
    letters_by_id,
    partial(mark_exact, drops_missing=True),
)
