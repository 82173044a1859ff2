"""EgoSchema: one five-option question on each three-minute first-person clip."""

from collections.abc import Mapping
from pathlib import Path
from string import ascii_uppercase

from backglance.evals.datasets.dataset import Dataset, Marks, mark_replies, read_replies, unlettered
from backglance.evals.files import Row, convert_rows, locate
from backglance.evals.sample import EvalRecord, EvalSample, letter

WEARER = '("C" is the person wearing the camera.)'


def read(path: Path, root: Path) -> list[EvalSample]:
    answers = path.with_name("subset_answers.json")
    keys = read_replies(answers) if answers.exists() else {}

    def convert(row: Row) -> list[EvalSample]:
        if "video_idx" in row:  # The table of lmms-eval.
            uid, options, key = row["video_idx"], unlettered(row["option"]), row.get("answer")
        else:
            uid, options = row["q_uid"], tuple(row[f"option {n}"] for n in range(5))
            key = keys.get(uid)
        return [
            EvalSample(
                id=uid,
                video=locate(root, f"videos/{uid}.mp4", f"{uid}.mp4"),
                question=f"{row['question']} {WEARER}",
                options=options,
                key=None if key is None else letter(key),
            )
        ]

    return convert_rows(path, convert)


def submission(_: Path, records: Mapping[str, EvalRecord]) -> dict[str, int]:
    return {uid: ascii_uppercase.find(record.response or "?") for uid, record in records.items()}


def mark(results: Path, samples: list[EvalSample]) -> Marks:
    letters = {str(index): letter(index) for index in range(5)}
    replies = {uid: letters.get(reply, "") for uid, reply in read_replies(results).items()}
    return mark_replies(samples, replies)


DATASET = Dataset("EgoSchema", ("questions.json", "Subset/*.parquet"), read, submission, mark)
