"""StreamingBench: real-time, omni-source, contextual, sequential and proactive questions."""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from backglance.errors import InputError
from backglance.evals.datasets.dataset import (
    NO_ANSWER,
    Dataset,
    Marks,
    mark_replies,
    strictly_right,
    unlettered,
)
from backglance.evals.files import (
    Row,
    blaming,
    convert_rows,
    json_files,
    locate,
    read_json,
    sexagesimal,
)
from backglance.evals.sample import EvalRecord, EvalSample

GROUPS = {
    "real-time": {
        "Object Recognition": "OP",
        "Object Perception": "OP",
        "Causal Reasoning": "CR",
        "Clips Summarize": "CS",
        "Attribute Recognition": "ATP",
        "Attribute Perception": "ATP",
        "Event Understanding": "EU",
        "Text-Rich Understanding": "TR",
        "Prospective Reasoning": "PR",
        "Spatial Understanding": "SU",
        "Action Recognition": "ACP",
        "Action Perception": "ACP",
        "Counting": "CT",
    },
    "omni-source": {
        "Emotion Recognition": "ER",
        "Scene Understanding": "SCU",
        "Source Discrimination": "SD",
        "Multimodal Alignment": "MA",
    },
    "contextual": {
        "Anomaly Context Understanding": "ACU",
        "Misleading Context Understanding": "MCU",
        "Misleading Context Recognition": "MCU",
        "Sequential Question Answering": "SQA",
        "Proactive Output": "PO",
    },
}
TASKS = {name: (group, task) for group, tasks in GROUPS.items() for name, task in tasks.items()}
ARCHIVES = {
    "real": "Real-Time Visual Understanding",
    "sqa": "Sequential Question Answering",
    "proactive": "Proactive Output",
}
FILES = (
    "questions_real.json|questions_omni.json|questions_sqa.json|questions_proactive.json",
    "Real_Time_Visual_Understanding.csv|Omni_Source_Understanding.csv|Contextual_Understanding.csv"
    "|Sequential_Question_Answering.csv|Proactive_Output.csv",
)
# A result file is an annotation file with one more field, named after the model.
FIELDS = {
    *("task_type", "question", "time_stamp", "answer", "options", "required_ability"),
    *("ground_truth_time_stamp", "ground_truth_output", "time", "audio_path", "captions"),
    *("cause", "effect", "question_id", "frames_required", "temporal_clue_type"),
}
MODEL_NAME = "Backglance"
LABEL = re.compile(r"[A-D]\.")


def _entries(path: Path) -> list[Any]:
    """The content of a JSON file, or a CSV file in the same shape."""
    if path.suffix.lower() != ".csv":
        return convert_rows(path, lambda entry: [entry])
    entries = convert_rows(path, lambda row: [_entry(row)])
    if not any("_sqa." in entry["video_path"] for entry in entries):
        return entries
    videos: dict[str, list[Row]] = {}
    for entry in entries:
        videos.setdefault(entry["video_path"], []).append(entry)
    return list(videos.values())


def _entry(row: Row) -> Row:
    if not (numbered := re.search(r"_(\d+)_\d+$", row["question_id"].strip())):
        raise ValueError("question_id should end in the video's number and the question's: _12_3")
    number = int(numbered[1])
    group, task = TASKS[row["task_type"]]
    folder = {
        "SQA": "sqa",
        "PO": "proactive",
        "MCU": "Misleading_Context_Understanding",
        "SCU": "Scene_Understanding_" + ("1-25" if number <= 25 else "26-50"),
    }.get(task, "real" if group == "real-time" else row["task_type"].replace(" ", "_"))
    if task != "PO":
        row["options"] = ast.literal_eval(row["options"])
    return {"questions": [row], "video_path": f"./videos/sample_{number}_{folder}.mp4"}


def _flat(entries: list[Any]) -> Iterator[Row]:
    for entry in entries:
        yield from entry if isinstance(entry, list) else [entry]  # SQA has a list for each video.


def _questions(entries: list[Any]) -> Iterator[tuple[str, str, Row]]:
    """Each question's id, video and fields. The files have no ids, so they are numbered."""
    seen: Counter[str] = Counter()
    for entry in _flat(entries):
        video = Path(entry["video_path"]).stem
        for question in entry["questions"]:
            seen[video] += 1
            yield f"{video}_{seen[video]}", video, question


def read(path: Path, root: Path) -> list[EvalSample]:
    entries = _entries(path)
    with blaming(path):
        questions = list(_questions(entries))
        names = {video for _, video, _ in questions}
        alone = len({video.split("_", 2)[2] for video in names}) == 1
        videos = {video: _video(root, video, alone) for video in names}
    samples = []
    for name, video, question in questions:
        with blaming(f"{path}, question {name}"):
            group, task = TASKS[question["task_type"]]
            samples.append(
                EvalSample(
                    id=name,
                    video=videos[video],
                    at=sexagesimal(question["time_stamp"]),
                    conversation=task == "SQA",
                    tags=(f"groups:{group}", f"tasks:{task}"),
                    **(_alert(question) if task == "PO" else _choice(question)),
                )
            )
    return samples


def _video(root: Path, name: str, alone: bool) -> Path:
    """As the official script renames it, or as its archive unpacks."""
    _, number, folder = name.split("_", 2)
    inside = f"sample_{number}/video.mp4"
    title = re.sub(r"_[\d-]+$", "", ARCHIVES.get(folder, folder)).replace("_", "?")
    unpacked = [str(file) for file in sorted(root.glob(f"{title.replace(' ', '?')}*/{inside}"))]
    # Numbers restart in each archive, so a bare one names a video only within a single task.
    bare = [inside] if alone else []
    return locate(root, f"videos/{name}.mp4", f"{name}.mp4", f"{folder}/{inside}", *unpacked, *bare)


def _alert(question: Row) -> Row:
    condition = re.sub(r"(?<=\S)[,\s]+(please )?output\b.*", "", question["question"])
    time = sexagesimal(question["ground_truth_time_stamp"])
    return {"form": "alert", "question": condition, "key": str(time)}


def _choice(question: Row) -> Row:
    asked = {"question": question["question"], "key": question["answer"].strip()}
    items = [item.strip() for item in question["options"] if item.strip()]
    if sum(bool(LABEL.match(item)) for item in items) < 3:  # One match may be a name: "A.Lebrun".
        return asked | {"options": items}
    options: list[str] = []
    for item in items:
        if len(items) > 4 and options and not LABEL.match(item):  # A sentence split in two.
            options[-1] += f" {item}"
        else:
            options.append(item)
    letters = [
        option[0] if LABEL.match(option) else usual
        for option, usual in zip(options, "ABCD", strict=False)
    ]
    return asked | {
        "options": unlettered(options[:4]),
        "letters": "".join(letters) if asked["key"] in letters else "ABCD",
    }


def submission(path: Path, records: Mapping[str, EvalRecord]) -> list[Any]:
    entries = _entries(path)
    for name, _, question in _questions(entries):
        if record := records.get(name):
            question[MODEL_NAME] = record.response or NO_ANSWER
            if record.sample.form == "alert":
                question[MODEL_NAME] = _dialogue(record, question["question"])
    return entries


def _dialogue(record: EvalRecord, instruction: str) -> Row:
    """An alert says the instruction back, which holds the phrase that it was to output."""
    time = None if record.response is None else int(record.response)
    content = "" if time is None else instruction
    turn = {"role": "assistant", "content": content, "cost": record.seconds}
    # The official scorer reads the last turn's time even if nothing fired, so silence lies far off.
    return {"answered": time or False, "dialog_history": [turn | {"time": time or -1000}]}


def mark(results: Path, samples: list[EvalSample]) -> Marks:
    replies: dict[str, Any] = {}
    for file in json_files(results):
        entries = read_json(file)
        with blaming(file):
            questions = {name: question for name, _, question in _questions(entries)}
        models = {field for question in questions.values() for field in question} - FIELDS
        if len(models) > 1:
            raise InputError(f"{file} has replies of several models: {sorted(models)}.")
        for model in models:
            replies |= {name: row[model] for name, row in questions.items() if model in row}

    def official(sample: EvalSample, reply: Any) -> bool:
        if sample.form != "alert":
            return sample.is_right(str(reply)[:1])
        fired = reply["answered"] is not False
        return fired and sample.is_right(str(reply["dialog_history"][-1]["time"]))

    def strict(sample: EvalSample, reply: Any) -> bool:
        rule = official if sample.form == "alert" else strictly_right
        return rule(sample, reply)

    with blaming(results):
        return mark_replies(samples, replies, official, strict, drops_missing=True)


DATASET = Dataset("StreamingBench", FILES, read, submission, mark)
