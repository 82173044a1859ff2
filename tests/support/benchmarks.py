"""Tiny invented copies of each benchmark, in its published layout."""

import csv
import json

from support.videos import write_numbered

COLOURS = ["Red.", "Green.", "Blue.", "Grey."]
LETTERED = [f"{letter}. {colour}" for letter, colour in zip("ABCD", COLOURS, strict=True)]
QUESTION = "What colour is the corner?"
HIDDEN = "leaked"  # Stands in every field, and every file name, that must not reach a model.


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
    return path


def write_lines(path, rows):
    return write(path, "".join(json.dumps(row) + "\n" for row in rows))


def video(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    write_numbered(path, seconds=8, fps=2)


def ovo(root):
    source = f"Ego4D/{HIDDEN}&v=1.mp4"
    video(root / "src_videos" / source)
    choice = {"question": QUESTION, "options": COLOURS, "answer": HIDDEN}
    rows = [
        {"task": task, "realtime": 2.2, "gt": int(task in ("HLD", "OCR")), **choice}
        for task in ("OCR", "ACR", "ATR", "STU", "FPD", "OJR", "EPM", "ASI", "HLD")
    ]
    counts = [{"realtime": 3, "count": 1}, {"realtime": 6, "count": 2}]
    steps = [{"realtime": at, "step": "stir", "type": truth} for at, truth in ((5, 0), (1, 1))]
    clues = [{"realtime": 2, "type": 0}, {"realtime": 7, "type": 1}]
    rows += [
        {"task": "REC", "activity": "waving", "test_info": counts},
        {"task": "SSR", "tutorial": HIDDEN, "all_steps": [HIDDEN], "test_info": steps},
        {"task": "CRR", "question": "Who comes in?", "answer": HIDDEN, "test_info": clues},
    ]
    write(root / "ovo_bench_new.json", [{"id": n, "video": source} | r for n, r in enumerate(rows)])
    return root


def streaming_question(task, time="00:00:04", **more):
    fields = {"task_type": task, "question": QUESTION, "time_stamp": time}
    return fields | {"options": LETTERED, "answer": "A"} | more


STREAMING = {
    "real": [
        streaming_question("Counting"),
        streaming_question("Counting", "00:12450", answer="B"),
    ],
    "Scene_Understanding_1-25": [streaming_question("Scene Understanding")],
    "sqa": [
        streaming_question("Sequential Question Answering", "0:00:02", answer="C"),
        streaming_question("Sequential Question Answering", question="And now?", options=COLOURS),
    ],
    "proactive": [
        {
            "task_type": "Proactive Output",
            "question": 'When the corner is red, output "red".',
            "time_stamp": "00:00:01",
            "ground_truth_time_stamp": "00:00:03",
            "ground_truth_output": "red",
        }
    ],
}


def streamingbench(root):
    for folder, questions in STREAMING.items():
        path = f"./videos/sample_1_{folder}.mp4"
        video(root / path)
        entries = [{"captions": HIDDEN, "questions": [q], "video_path": path} for q in questions]
        name = folder if folder.islower() else "omni"
        write(root / f"questions_{name}.json", [entries] if folder == "sqa" else entries)
    return root


def streamingbench_csv(root):
    archives = {
        "Real_Time_Visual_Understanding": "Real-Time Visual Understanding_1-50",
        "Omni_Source_Understanding": "Scene Understanding_1-25",
        "Sequential_Question_Answering": "Sequential Question Answering_1-25",
        "Proactive_Output": "Proactive Output_1-25",
    }
    for (name, archive), questions in zip(archives.items(), STREAMING.values(), strict=True):
        video(root / archive / "sample_1" / "video.mp4")
        with (root / f"{name}.csv").open("w", newline="") as file:
            table = csv.DictWriter(file, ["question_id", *questions[0]])
            table.writeheader()
            for number, question in enumerate(questions, 1):
                table.writerow({"question_id": f"{name}_sample_1_{number}"} | question)
    return root


def videomme(root):
    import pyarrow.parquet

    video(root / "data" / f"-{HIDDEN}.MP4")
    line = '1\n00:00:01,200 --> 00:00:04,000\n<font color="white">add the salt</font>\n'
    write(root / "subtitle" / f"-{HIDDEN}.srt", line)
    about = {"video_id": "601", "videoID": f"-{HIDDEN}", "duration": "long", "domain": "Life"}
    about |= {"sub_category": "Food", "task_type": "Colour", "question": QUESTION}
    rows = [about | {"question_id": f"601-{k}", "options": LETTERED, "answer": k} for k in "AB"]
    (root / "videomme").mkdir()
    table = pyarrow.Table.from_pylist(rows)
    pyarrow.parquet.write_table(table, root / "videomme" / "test-00000-of-00001.parquet")
    return root


def lvbench(root):
    video(root / "videos" / f"{HIDDEN}.mp4")
    asked = {"question": f"{QUESTION}\n(A) Red\n(B) Green\n(C) Blue\n(D) Grey"}
    asked["question_type"] = ["reasoning", "entity recognition"]
    qa = [
        asked | {"uid": 1, "answer": "A", "time_reference": "00:03-00:03"},
        asked | {"uid": "2", "answer": "D", "time_reference": "75:10-1:15:20"},
    ]
    write_lines(root / "video_info.meta.jsonl", [{"key": HIDDEN, "qa": qa}])
    return root


def longvideobench(root):
    video(root / "videos" / f"{HIDDEN}.mp4")
    lines = [
        {"timestamp": [0, 3], "text": HIDDEN},
        {"start": "00:01:41.000", "end": "00:01:42.500", "line": "add the salt"},
        {"timestamp": [105, None], "text": " then stir"},
        {"timestamp": [200, 203], "text": HIDDEN},
    ]
    write(root / "subtitles" / "words.json", lines)
    row = {"video_id": "@other", "video_path": f"{HIDDEN}.mp4", "subtitle_path": "words.json"}
    row |= {"question": QUESTION, "candidates": COLOURS, "question_wo_referring_query": HIDDEN}
    row |= {"duration_group": 15, "level": "L1-Perception", "question_category": "T2A"}
    row |= {"starting_timestamp_for_subtitles": 100}
    write(root / "lvb_val.json", [row | {"id": f"q{n}", "correct_choice": n} for n in (0, 1)])
    return root


def egoschema(root):
    options = {f"option {n}": text for n, text in enumerate([*COLOURS, "C is not sure."])}
    uids = [f"{HIDDEN}-{n}" for n in range(3)]
    for uid in uids:
        video(root / "videos" / f"{uid}.mp4")
    write(root / "questions.json", [{"q_uid": u, "question": QUESTION} | options for u in uids])
    write(root / "subset_answers.json", {uids[0]: 0, uids[1]: 4})
    return root


def custom_row(id, **more):
    row = {"id": id, "video": f"{HIDDEN}.mp4", "kind": "attribute", "question": QUESTION}
    return row | {"options": COLOURS, "answer": "A", "at": None, "evidence": [[2, 4]]} | more


def custom(root):
    video(root / f"{HIDDEN}.mp4")
    absent = {"kind": "absent", "options": ["Red.", "No dog"], "answer": "B", "evidence": []}
    rows = [custom_row("q1"), custom_row("q2", at=3, question="What colour is the dog?", **absent)]
    return write_lines(root / "questions.jsonl", rows)


# The dataset's name, its writer, the questions asked, and the score for always A, Yes and 1.
LAYOUTS = [
    ("ovo", ovo, 15, 66.67),
    ("streamingbench", streamingbench, 6, 66.67),
    ("streamingbench", streamingbench_csv, 6, 66.67),
    ("videomme", videomme, 2, 50),
    ("lvbench", lvbench, 2, 50),
    ("longvideobench", longvideobench, 2, 50),
    ("egoschema", egoschema, 2, 50),
    ("custom", custom, 2, 50),
]
