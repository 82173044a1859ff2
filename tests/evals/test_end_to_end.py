"""Each layout through the real library and graph, with stand-ins for the models alone."""

from functools import partial

import pytest

from backglance import api
from support import benchmarks
from support.fakes import choose_by_sight, fake_models, scene
from support.videos import write_video

METHODS = ["backglance", "uniform", "recent", "blind"]


@pytest.fixture
def requests(monkeypatch):
    models = fake_models(choose_by_sight)
    monkeypatch.setattr(api, "Backglance", partial(api.Backglance, models=models))
    return models.chat.model.requests


@pytest.mark.parametrize(("name", "layout", "count"), [row[:3] for row in benchmarks.LAYOUTS])
@pytest.mark.slow
def test_every_layout_runs_and_leaks_nothing(requests, evaluate, tmp_path, name, layout, count):
    # Proactive output has a test of its own.
    only = ["--only", "CT,SCU,SQA"] if name == "streamingbench" else []
    report = evaluate(name, layout(tmp_path / "data"), "--method", "backglance,uniform", *only)
    for row in report["methods"].values():
        assert (row["total"], row["failures"]) == (count - bool(only), {})
        assert row["cost"]["images"] > 0
    said = "\n".join(request.text for request in requests)
    assert benchmarks.QUESTION in said
    assert benchmarks.HIDDEN not in said
    assert "sample_1" not in said


@pytest.mark.parametrize(("appears", "score"), [(3, 100), (7, 0)])
def test_proactive_output_scores_only_on_time(requests, evaluate, tmp_path, appears, score):
    folder = benchmarks.streamingbench(tmp_path)
    video = tmp_path / "videos" / "sample_1_proactive.mp4"
    write_video(video, lambda t: scene(*["red"] * (t >= appears)), seconds=9, fps=2)
    row = evaluate("streamingbench", folder, "--only", "PO")["methods"]["backglance"]
    assert (row["total"], row["failures"], row["overall"]) == (1, {}, score)


@pytest.mark.parametrize("flags", [[], ["--open", "--jobs", "2"]])
def test_only_methods_that_see_the_evidence_get_it_right(requests, evaluate, tmp_path, flags):
    write_video(tmp_path / "v.mp4", lambda t: scene(*["blue"] * (4 <= t < 8)), seconds=20, fps=2)
    asked = {"video": "v.mp4", "question": "What colour is the square?", "evidence": [[4, 8]]}
    rows = [benchmarks.custom_row(str(at), at=at, answer="C", **asked) for at in (7, 19)]
    path = benchmarks.write_lines(tmp_path / "questions.jsonl", rows)
    methods = evaluate("custom", path, "--method", ",".join(METHODS), *flags)["methods"]
    assert [methods[name]["failures"] for name in METHODS] == [{}] * 4
    recalls = [methods[name]["evidence"]["recall_all_shown"]["accuracy"] for name in METHODS]
    assert recalls == [100, 100, 50, 0]
    assert [methods[name]["overall"] for name in ("uniform", "recent", "blind")] == [100, 50, 0]
    watching = [methods[name]["cost"]["watch_calls_per_minute"] > 0 for name in METHODS]
    assert watching == [True, False, False, False]


def test_open_questions_are_scored_and_firm_answers_counted(requests, evaluate, tmp_path):
    write_video(tmp_path / "v.mp4", lambda t: scene(*["blue"] * (4 <= t < 8)), seconds=12, fps=2)
    cases = [
        ("When does the blue square appear?", {"cites": [[4, 8]], "has": ["0:04"]}),
        ("When does the blue square appear?", {"cites": [[10, 12]]}),
        ("Is there a yellow box?", {"no": True}),
        ("qzxwv", {"has": ["."]}),
    ]
    rows = [
        {"id": number, "video": "v.mp4", "question": question, "expected": expected}
        for number, (question, expected) in enumerate(cases)
    ]
    rows[2]["evidence"] = []
    path = benchmarks.write_lines(tmp_path / "questions.jsonl", rows)
    row = evaluate("custom", path, profile="small")["methods"]["backglance"]
    counts = {name: (one["correct"], one["total"]) for name, one in row["trust"].items() if one}
    assert row["correct"] == 2
    assert counts == {"firm": (3, 4), "firm_right": (2, 3), "absent_described": (0, 1)}
