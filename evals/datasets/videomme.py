"""Video-MME: three questions on each of 900 short, medium and long videos."""

from collections.abc import Mapping
from pathlib import Path

from backglance.evals.datasets.dataset import (
    NO_ANSWER,
    Dataset,
    Marks,
    first_letter,
    mark_replies,
    unlettered,
)
from backglance.evals.files import Row, convert_rows, locate, read_rows
from backglance.evals.sample import EvalRecord, EvalSample

SECTIONS = {
    "duration": "durations",
    "task_type": "tasks",
    "domain": "domains",
    "sub_category": "categories",
}
VIDEO_FIELDS = ("video_id", "duration", "domain", "sub_category")
QUESTION_FIELDS = ("question_id", "task_type", "question", "options", "answer")


def read(path: Path, root: Path) -> list[EvalSample]:
    def convert(row: Row) -> list[EvalSample]:
        name = row["videoID"]
        videos = [f"{at}/{name}.{end}" for at in ("data", ".") for end in ("mp4", "MP4", "mkv")]
        subtitles = locate(root, f"subtitle/{name}.srt", f"../subtitle/{name}.srt")
        return [
            EvalSample(
                id=row["question_id"],
                video=locate(root, *videos),
                question=row["question"],
                options=unlettered(row["options"]),
                subtitles=subtitles if subtitles.is_file() else None,  # A sixth have none.
                key=row["answer"],
                tags=tuple(f"{section}:{row[field]}" for field, section in SECTIONS.items()),
            )
        ]

    return convert_rows(path, convert)


def submission(path: Path, records: Mapping[str, EvalRecord]) -> list[Row]:
    videos: dict[str, Row] = {}
    for row in read_rows(path).values():
        if record := records.get(row["question_id"]):
            about = {field: row.get(field) for field in VIDEO_FIELDS}
            video = videos.setdefault(row["videoID"], about | {"questions": []})
            question = {field: row[field] for field in QUESTION_FIELDS}
            video["questions"].append(question | {"response": record.response or NO_ANSWER})
    return list(videos.values())


def mark(results: Path, samples: list[EvalSample]) -> Marks:
    def replies(video: Row) -> list[tuple[str, str]]:
        return [(row["question_id"], str(row["response"] or "")) for row in video["questions"]]

    def official(sample: EvalSample, reply: str) -> bool:
        return sample.is_right(first_letter(reply, "D"))

    read = {id: reply for id, reply in convert_rows(results, replies) if first_letter(reply, "D")}
    return mark_replies(samples, read, official, drops_missing=True)


DATASET = Dataset("Video-MME", ("videomme/*.parquet", "*.parquet"), read, submission, mark)
