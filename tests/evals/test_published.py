"""Against the benchmarks' own files, which their licences keep out of this repository."""

import json
from collections import Counter
from pathlib import Path

import pytest

from backglance.evals.datasets import DATASETS
from backglance.evals.files import write_json
from backglance.evals.report import score_report
from backglance.evals.sample import EvalRecord

DATA = Path(__file__).resolve().parents[3] / "shared" / "benchdata"
OVO = DATA / "ovo-bench"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="the published files are not here")


@pytest.fixture(scope="module")
def ovo():
    return DATASETS["ovo"].load(OVO)


@pytest.mark.parametrize("model", ["Gemini", "LLaVA_Video", "LongVU"])
def test_published_outputs_score_as_in_the_paper(ovo, model):
    expected = json.loads((OVO / "expected.json").read_text())[model]
    report = score_report(DATASETS["ovo"], ovo, OVO / "results" / model)
    assert report["official"]["overall"] == expected["paper_overall"]
    for rule in ("official", "strict"):
        ours, theirs = report[rule], expected[rule]
        assert ours["overall"] == theirs["overall"]
        assert {name: g["accuracy"] for name, g in ours["groups"].items()} == theirs["groups"]
        for score in ours["tasks"].values():
            del score["interval"]
        assert ours["tasks"] == theirs["tasks"]


def test_ovo_is_one_pass_over_each_source_video(ovo):
    furthest = Counter()
    for sample in ovo:
        furthest[sample.video] = max(furthest[sample.video], sample.at)
    assert (len(ovo), len(furthest)) == (3035, 644)
    assert round(furthest.total() / 3600) == 46
    assert round(sum(sample.at for sample in ovo) / 3600) == 178


@pytest.mark.parametrize(
    ("dataset", "file", "questions"),
    [
        ("ovo", "ovo-bench/ovo_bench_new.json", 3035),
        ("streamingbench", "streamingbench", 732),
        ("streamingbench", "streamingbench/questions_real.json", 122),
        ("streamingbench", "streamingbench/questions_omni.json", 110),
        ("streamingbench", "streamingbench/questions_sqa.json", 250),
        ("streamingbench", "streamingbench/questions_proactive.json", 250),
        ("streamingbench", "streamingbench/questions_proactive_50.json", 51),
        ("streamingbench", "streamingbench/questions_real_stream.json", 15),
        ("videomme", "video-mme/invented_rows.json", 4),
        ("lvbench", "lvbench", 6),
        ("longvideobench", "longvideobench", 27),
        ("egoschema", "egoschema", 3),
    ],
)
def test_every_file_loads_and_its_keys_score_full_marks(dataset, file, questions, tmp_path):
    dataset, path = DATASETS[dataset], DATA / file
    samples = dataset.load(path)
    assert len(samples) == questions
    records = {
        s.id: EvalRecord(sample=s, response=s.key and s.key.removesuffix(".0")) for s in samples
    }
    files = dataset.files(path)
    for each in files:
        write_json(tmp_path / f"{each.stem}.json", dataset.submission(each, records))
    report = score_report(dataset, samples, tmp_path if files[1:] else next(tmp_path.iterdir()))
    assert (report["official"]["overall"], report["strict"]["overall"]) == (100, 100)
    assert report["strict"]["total"] == sum(sample.key is not None for sample in samples)


def test_alerting_blindly_after_seven_seconds_gets_the_known_floor():
    samples = DATASETS["streamingbench"].load(DATA / "streamingbench/questions_proactive.json")
    assert sum(sample.is_right(str(sample.at + 7)) for sample in samples) == 131
