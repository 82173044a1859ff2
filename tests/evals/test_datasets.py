import sys

import pytest

from backglance.errors import InputError
from backglance.evals.datasets import DATASETS, ovo
from backglance.evals.files import read_rows
from backglance.evals.report import score_report
from backglance.evals.run import select
from support import benchmarks
from support.benchmarks import custom_row, streaming_question, write, write_lines


@pytest.mark.parametrize(
    ("task", "reply", "key", "official", "strict"),
    [
        ("OCR", "A, B, C, D", "C", True, False),
        ("OCR", "(D) A hammer;", "A", True, False),
        ("OCR", "The answer is (B)", "B", True, True),
        ("OCR", "C is cooking", "C", True, False),
        ("OCR", "", "A", False, False),
        ("REC", "2 or 3", "23", True, False),
        ("REC", "3 times", "3", True, True),
        ("SSR", "yes", "Yes", False, True),
        ("SSR", "N", "No", True, True),
        ("CRR", "Not sure", "No", True, False),
    ],
)
def test_ovo_rules(task, reply, key, official, strict):
    assert ovo.official_rule(task, reply, key) == official
    assert ovo.strict_rule(task, reply, key) == strict


def test_ovo_results_keep_null_wrapped_and_repeated_rows(tmp_path):
    row = {"id": 6, "video": "v", "task": "EPM", "ground_truth": "A"}
    rows = [row | {"response": response} for response in ("A", ["A"], None, "B")]
    results = write(tmp_path / "r.json", {"backward": rows, "realtime": [], "forward": []})
    samples = DATASETS["ovo"].load(benchmarks.ovo(tmp_path))
    report = score_report(DATASETS["ovo"], samples, results)
    assert (report["official"]["overall"], report["official"]["total"]) == (50, 4)
    assert "leaves out 14" in report["notes"][0]


def test_ovo_falls_back_on_the_cut_clips(tmp_path):
    clip = write(tmp_path / "clips/chunked_videos/10_1.mp4", "")
    samples = DATASETS["ovo"].load(benchmarks.ovo(tmp_path), tmp_path / "clips")
    assert [(sample.at, sample.key) for sample in samples if sample.video == clip] == [(1, "Yes")]


@pytest.mark.parametrize(
    ("name", "results", "official"),
    [
        ("lvbench", {"1": "A"}, 100),
        ("longvideobench", {"q0": "Answer: A", "q1": "no idea"}, 50),
        ("egoschema", {"leaked-0": 0}, 50),
        (
            "videomme",
            [{"questions": [{"question_id": "601-A", "response": "The best answer is A"}]}],
            100,
        ),
    ],
)
def test_strict_scores_keep_what_official_ones_drop(tmp_path, name, results, official):
    samples = DATASETS[name].load(getattr(benchmarks, name)(tmp_path))
    report = score_report(DATASETS[name], samples, write(tmp_path / "results.json", results))
    assert (report["official"]["overall"], report["strict"]["total"]) == (official, 2)


@pytest.mark.parametrize(
    ("written", "options", "letters"),
    [
        (["A. a", "", "B.b", "C. c", "too", "D. d", "B. b"], ("a", "b", "c too", "d"), "ABCD"),
        (["A.Name.", "b", "c", "d"], ("A.Name.", "b", "c", "d"), "ABCD"),
        (["A. a", "C. c", "B. b", "B. d"], ("a", "c", "b", "d"), "ACBB"),
    ],
)
def test_streamingbench_repairs_options(tmp_path, written, options, letters):
    question = streaming_question("Counting", "00:00:8", options=written)
    entry = {"video_path": "./videos/sample_1_real.mp4", "questions": [question]}
    [sample] = DATASETS["streamingbench"].load(write(tmp_path / "q.json", [entry]))
    assert (sample.options, sample.letters[:4], sample.at) == (options, letters, 8)


def test_streamingbench_csv_and_json_hold_the_same_questions(tmp_path):
    layouts = benchmarks.streamingbench, benchmarks.streamingbench_csv
    loaded = [DATASETS["streamingbench"].load(each(tmp_path / each.__name__)) for each in layouts]
    as_json, as_csv = ([s.model_dump(exclude={"video"}) for s in samples] for samples in loaded)
    assert as_json == as_csv
    assert as_csv[-1]["question"] == "When the corner is red"
    assert len({sample.video for sample in loaded[1] if sample.video.exists()}) == 4


def test_lvbench_evidence_is_read_loosely(tmp_path):
    samples = DATASETS["lvbench"].load(benchmarks.lvbench(tmp_path))
    assert [sample.evidence for sample in samples] == [((3, 4),), ((4510, 4521),)]
    assert samples[0].options == ("Red", "Green", "Blue", "Grey")


def test_custom_questions_as_people_type_them(tmp_path):
    row = custom_row(7, at="1:05", answer=" b", options=[1, 2], evidence=[["0:10", 12]])
    [sample] = DATASETS["custom"].load(write_lines(tmp_path / "q.jsonl", [row]))
    assert (sample.id, sample.at, sample.key, sample.evidence) == ("7", 65, "B", ((10, 12),))


def test_a_question_file_as_windows_saves_it_reads_as_a_clean_one(tmp_path):
    clean = write_lines(tmp_path / "clean.jsonl", [custom_row("a"), custom_row("b")])
    saved = tmp_path / "SAVED.JSONL"
    saved.write_text("\n" + clean.read_text().replace("\n", "\n \n"), "utf-8-sig", newline="\r\n")
    assert DATASETS["custom"].load(saved) == DATASETS["custom"].load(clean) != []


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (custom_row("b", answer="E"), "line 2: the answer 'E'"),
        (custom_row("b", answer=1), "line 2: the answer '1'"),
        (custom_row("b", at="soon"), "line 2: 'soon' is not a time"),
        (custom_row("b", evidence=[[4, 2]]), "line 2: an evidence span"),
        (custom_row("b", options="Red"), "line 2: options"),
        ({"id": "b"}, "line 2: video"),
        (custom_row("a"), "'a' is used 2 times"),
    ],
)
def test_a_bad_question_is_named(tmp_path, row, message):
    with pytest.raises(InputError, match=message):
        DATASETS["custom"].load(write_lines(tmp_path / "q.jsonl", [custom_row("a"), row]))


@pytest.mark.parametrize("name", DATASETS)
@pytest.mark.parametrize("content", ["", "[]", "[1]", "[{}]", "[{", '{"a": 1}', "[null]"])
def test_the_wrong_file_is_bad_input(tmp_path, name, content):
    with pytest.raises(InputError, match=r"wrong\.json"):
        DATASETS[name].load(write(tmp_path / "wrong.json", content))


def test_a_limit_draws_whole_videos_and_grows_without_redrawing(tmp_path):
    rows = [custom_row(n, video=f"{n % 20}.mp4") for n in range(60)]
    samples = DATASETS["custom"].load(write_lines(tmp_path / "q.jsonl", rows))
    few = select(samples, limit=6)
    assert len({sample.video for sample in few}) == 2
    assert select(samples, limit=20)[:6] == few
    with pytest.raises(InputError, match="There is: attribute"):
        select(samples, only=["colour"])


def test_a_parquet_file_names_the_extra_that_it_needs(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(InputError, match=r"\[parquet\]"):
        read_rows(write(tmp_path / "test.parquet", ""))
