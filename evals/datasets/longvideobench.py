"""LongVideoBench: questions that refer to a moment of a video or of its subtitles."""

from pathlib import Path

from backglance.evals.datasets.dataset import (
    Dataset,
    Marks,
    first_letter,
    letters_by_id,
    mark_replies,
    read_replies,
)
from backglance.evals.files import Row, convert_rows, locate
from backglance.evals.sample import EvalSample, letter


def read(path: Path, root: Path) -> list[EvalSample]:
    def convert(row: Row) -> list[EvalSample]:
        # The table of lmms-eval has a column for each option, padded with N/A.
        options = row.get("candidates") or [
            row[f"option{n}"] for n in range(5) if row[f"option{n}"] != "N/A"
        ]
        subtitles, key = f"subtitles/{row['subtitle_path']}", row.get("correct_choice")
        return [
            EvalSample(
                id=row["id"],
                video=locate(root, f"videos/{row['video_path']}", row["video_path"]),
                question=row["question"],
                options=tuple(options),
                subtitles=locate(root, subtitles, f"../{subtitles}", str(path.parent / subtitles)),
                subtitles_start=row["starting_timestamp_for_subtitles"],
                key=None if key in (None, -1) else letter(key),
                tags=(
                    f"durations:{row['duration_group']}",
                    f"levels:{row['level']}",
                    f"tasks:{row['question_category']}",
                ),
            )
        ]

    return convert_rows(path, convert)


def mark(results: Path, samples: list[EvalSample]) -> Marks:
    # Where lmms-eval would guess at random, the reply counts as wrong.
    def official(sample: EvalSample, reply: str) -> bool:
        return sample.is_right(first_letter(reply, "E"))

    return mark_replies(samples, read_replies(results), official)


DATASET = Dataset(
    "LongVideoBench", ("lvb_val.json", "validation*.parquet"), read, letters_by_id, mark
)
