"""OVO-Bench: nine multiple-choice tasks and three polled ones, each asked at a time."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from backglance.evals.datasets.dataset import Dataset, Marks, strict_letter
from backglance.evals.files import (
    Row,
    blaming,
    convert_rows,
    json_files,
    locate,
    read_json,
    read_rows,
)
from backglance.evals.sample import EvalRecord, EvalSample, letter
from backglance.evals.scoring import Average, Mark

GROUPS = {
    "realtime": ("OCR", "ACR", "ATR", "STU", "FPD", "OJR"),
    "backward": ("EPM", "ASI", "HLD"),
    "forward": ("REC", "SSR", "CRR"),
}
GROUP_OF = {task: group for group, tasks in GROUPS.items() for task in tasks}
POLLS = {
    "REC": "How many times so far have people done this: {activity}? "
    "Count complete motions, and add up everyone's.",
    "SSR": "Is the person doing this step right now: {step}?",
    "CRR": "Does the video so far, above all its latest frames, show enough to answer this "
    "question: {question}",
}


def _average(*groups: str, without: str = "") -> Average:
    return tuple(
        tuple(f"tasks:{task}" for task in GROUPS[group] if task != without) for group in groups
    )


AVERAGES = {
    "overall": _average(*GROUPS),
    **{f"groups:{group}": _average(group) for group in GROUPS},
    # Every HLD key is "Unable to answer", so that task rewards abstaining on sight.
    "variants:overall without HLD": _average(*GROUPS, without="HLD"),
    "variants:backward without HLD": _average("backward", without="HLD"),
    "variants:realtime and backward": _average("realtime", "backward"),
    **{f"tasks:{task}": ((f"tasks:{task}",),) for task in GROUP_OF},
}


def _queries(row: Row) -> dict[str, Row]:
    """A record's scored items, by the name of their official clip."""
    if GROUP_OF[row["task"]] != "forward":
        return {str(row["id"]): row}
    return {f"{row['id']}_{index}": probe for index, probe in enumerate(row["test_info"])}


def _probe_key(task: str, probe: Row) -> str:
    return str(probe["count"]) if task == "REC" else ("No", "Yes")[probe["type"]]


def read(path: Path, root: Path) -> list[EvalSample]:
    def sample(row: Row, name: str, query: Row) -> EvalSample:
        task, source = row["task"], row["video"]
        asked: dict[str, Any]
        if task in POLLS:
            asked = {"question": POLLS[task].format_map(row | query), "form": "count"}
            asked["key"] = _probe_key(task, query)
            if task != "REC":
                asked |= {"form": "yes_no", "options": ("Yes", "No")}
        else:
            asked = {"question": row["question"], "options": row["options"]}
            asked["key"] = letter(row["gt"])  # The `answer` text sometimes names another option.
        clips = (f"chunked_videos/{name}.mp4", f"{name}.mp4")
        return EvalSample(
            id=name,
            video=locate(root, f"src_videos/{source}", source, *clips),
            at=math.ceil(query["realtime"]),
            tags=(f"tasks:{task}", f"groups:{GROUP_OF[task]}"),
            **asked,
        )

    return convert_rows(path, lambda row: [sample(row, *item) for item in _queries(row).items()])


def submission(path: Path, records: Mapping[str, EvalRecord]) -> dict[str, list[Row]]:
    results: dict[str, list[Row]] = {group: [] for group in GROUPS}
    for row in read_rows(path).values():
        queries = _queries(row)
        if not queries.keys() & records.keys():
            continue
        for name, query in queries.items():
            query["response"] = records[name].response if name in records else None
        if row["task"] not in POLLS:
            kept = {field: row[field] for field in ("id", "video", "task", "question", "response")}
            row = kept | {"ground_truth": letter(row["gt"])}
        results[GROUP_OF[row["task"]]].append(row)
    return results


def official_rule(task: str, reply: str, key: str) -> bool:
    if task == "REC":
        return "".join(re.findall(r"\d+", reply)) == key
    return key in reply or reply == key[0]


def strict_rule(task: str, reply: str, key: str) -> bool:
    if task == "REC":
        return [int(digits) for digits in re.findall(r"\d+", reply)] == [int(key)]
    if task in POLLS:
        word = re.match(r"[a-z]+", reply.strip().lower())
        return word is not None and word[0] in (key.lower(), key[0].lower())
    return strict_letter(reply) == key


def mark(results: Path, _: list[EvalSample]) -> Marks:
    """Every row counts, against its own key: published files repeat some ids in place of others."""
    rules = {"official": official_rule, "strict": strict_rule}
    marks: Marks = {rule: [] for rule in rules}
    for file in json_files(results):
        content = read_json(file)
        with blaming(file):
            for row in (row for group in GROUPS for row in content[group]):
                task = row["task"]
                for name, query in _queries(row).items():
                    key = _probe_key(task, query) if task in POLLS else row["ground_truth"]
                    reply = query["response"] or ""
                    if isinstance(reply, list):  # Some published runs wrap each reply.
                        [reply] = reply
                    for rule, is_right in rules.items():
                        right = is_right(task, reply, key)
                        marks[rule].append(Mark(name, row["video"], (f"tasks:{task}",), right))
    return marks


DATASET = Dataset("OVO-Bench", ("ovo_bench_new.json",), read, submission, mark, AVERAGES)
