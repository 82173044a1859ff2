"""The harness's own logic, on a scripted library that always says A, Yes and 1."""

import json
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
from pydantic import BaseModel

from backglance import api, prompts
from backglance.errors import InputError, ModelError, ModelUnavailableError
from backglance.evals.datasets import DATASETS
from backglance.evals.folder import RunFolder
from backglance.settings import load_settings
from backglance.ui.cli.eval import DATASET_NAMES
from backglance.video.source import Cue, open_source
from support import benchmarks
from support.benchmarks import COLOURS, LAYOUTS, QUESTION, custom_row, write_lines


class Reply(BaseModel):
    text: str = "It is green."
    choice: str | None = "A"
    count: int | None = 1
    status: str = "answered"
    citations: list = [{"start": 3, "end": 3, "kind": "frame"}]
    usage: dict = {"model_calls": 2, "images": 1, "prompt_tokens": 50, "output_tokens": 5}
    trace: list = [{"node": "look", "tool": "zoom", "shown": citations}]
    time: float = 2.5


@pytest.fixture
def script(monkeypatch):
    script = SimpleNamespace(asked=[], opened=[], watched=[], reply=lambda call: Reply())

    class Library:
        profile = "small"

        def __init__(self, models=None, on_progress=None, **overrides):
            self.settings = load_settings(**overrides)
            self.models = models or SimpleNamespace(chat=SimpleNamespace(name=self.settings.model))

        def __enter__(self):
            return self

        def __exit__(self, *error):
            pass

        def open(self, path, subtitles=None):
            script.opened.append(SimpleNamespace(subtitles=subtitles, settings=self.settings))
            return Video(open_source(path).duration, self.settings.method)

        def match(self, answer, options):
            return "B"

    class Video:
        def __init__(self, duration, method):
            self.duration, self.method = duration, method

        def watch(self, until=None):
            script.watched.append(until)
            usage = SimpleNamespace(model_calls=4)
            return SimpleNamespace(duration=self.duration, gaps=[], usage=usage)

        def ask(self, question, **more):
            script.asked.append(call := SimpleNamespace(question=question, **more))
            call.method = self.method
            return script.reply(call)

        wait_for = ask

    monkeypatch.setattr(api, "Backglance", Library)
    return script


@pytest.fixture
def questions(tmp_path):
    return benchmarks.custom(tmp_path / "data")


def fail_with(error, when):
    def reply(call):
        if when in call.question:
            raise error
        return Reply()

    return reply


def test_the_command_offers_every_dataset():
    assert tuple(DATASETS) == DATASET_NAMES


@pytest.mark.parametrize(("name", "layout", "count", "score"), LAYOUTS)
def test_a_run_and_its_submission_score_alike(
    script, evaluate, tmp_path, name, layout, count, score
):
    path = layout(tmp_path / "data")
    row = evaluate(name, path, "--out", "run")["methods"]["backglance"]
    assert (row["total"], row["overall"], row["failures"]) == (count, score, {})
    assert benchmarks.HIDDEN not in repr(script.asked)

    results = Path("run/backglance/submission")
    results = results if name in ("ovo", "streamingbench") else results / "results.json"
    scored = evaluate(name, path, "--score", results)
    assert (scored["official"]["overall"], scored["official"]["total"]) == (score, count)


def test_ovo_watches_once_and_asks_in_time_order(script, evaluate, tmp_path):
    report = evaluate("ovo", benchmarks.ovo(tmp_path / "data"))
    assert script.watched == [7]
    assert [call.at for call in script.asked] == [1, 2, *[3] * 10, 5, 6, 7]
    assert {call.thread for call in script.asked} == {None}
    variants = report["methods"]["backglance"]["variants"]
    assert variants["overall without HLD"]["accuracy"] == 77.78
    results = json.loads(Path("out/ovo/backglance/submission/results.json").read_text())
    assert [probe["realtime"] for probe in results["forward"][1]["test_info"]] == [5, 1]


def test_methods_and_ablations_stand_side_by_side(script, evaluate, questions):
    script.reply = lambda call: Reply(choice="B" if call.method != "uniform" and call.at else "A")
    report = evaluate("custom", questions, "--method", "backglance,uniform", "--ablate", "no-zoom")
    assert [(o.settings.method, o.settings.ablate) for o in script.opened] == [
        ("backglance", ""),
        ("backglance", "no-zoom"),
        ("uniform", ""),
    ]
    pairs = {pair["minus"]: pair["difference"] for pair in report["paired"]}
    assert pairs == {"backglance-no-zoom": 0, "uniform": 50}
    ours = report["methods"]["backglance"]
    assert ours["ratio_to_uniform"]["accuracy"] == 2
    assert ours["cost"]["watch_calls_per_minute"] == 30
    assert (ours["tools"], ours["routes"]) == ({"zoom": 2}, {"look": 2})


def test_open_mode_hides_the_options(script, evaluate, questions):
    kinds = evaluate("custom", questions, "--open")["methods"]["backglance"]["kinds"]
    assert [call.options for call in script.asked] == [None, None]
    assert (kinds["absent"]["correct"], kinds["attribute"]["correct"]) == (1, 0)


@pytest.mark.parametrize("error", [ModelError("busy"), RuntimeError("bug")])
def test_a_failure_is_wrong_reported_and_retried(script, evaluate, questions, error):
    script.reply = fail_with(error, "corner")
    row = evaluate("custom", questions)["methods"]["backglance"]
    assert (row["correct"], row["total"], list(row["failures"])) == (0, 2, ["q1"])
    script.reply, script.asked = lambda call: Reply(), []
    row = evaluate("custom", questions)["methods"]["backglance"]
    assert (row["correct"], row["failures"], len(script.asked)) == (1, {}, 1)


def test_nothing_but_failures_is_a_failed_command(script, command, questions):
    script.reply = fail_with(ModelError("busy"), "")
    assert command("custom", questions)[0] == 1


@pytest.mark.parametrize("error", [KeyboardInterrupt(), ModelUnavailableError("down")])
def test_a_stopped_run_resumes(script, evaluate, questions, error):
    script.reply = fail_with(error, "corner")
    with pytest.raises(type(error)):
        evaluate("custom", questions)
    with Path("out/custom/backglance/records.jsonl").open("a") as records:
        records.write('{"sample": {"id": "q1", "vid')
    script.reply, script.asked = lambda call: Reply(), []
    assert evaluate("custom", questions)["methods"]["backglance"]["total"] == 2
    assert [call.question for call in script.asked] == [QUESTION]


def test_resuming_refuses_another_setup(script, evaluate, questions, monkeypatch):
    evaluate("custom", questions, api_key="hush")
    assert "hush" not in Path("out/custom/run.json").read_text()
    evaluate("custom", questions, timeout=5)
    assert len(script.asked) == 2
    for flags, overrides, cause in [
        ([], {"model": "other"}, "model"),
        ([], {"speech_model": "other"}, "settings.speech_model"),
        (["--no-subtitles"], {}, "protocol.hearing"),
    ]:
        with pytest.raises(InputError, match=f"differs in {cause}"):
            evaluate("custom", questions, *flags, **overrides)
    with monkeypatch.context() as patch, pytest.raises(InputError, match="differs in prompts"):
        patch.setattr(prompts, "hashes", lambda: {"answer": "edited"})
        evaluate("custom", questions)
    write_lines(questions, [custom_row("q1", answer="B")])
    with pytest.raises(InputError, match="different question"):
        evaluate("custom", questions)


def test_one_folder_takes_one_run_at_a_time(script, evaluate, questions):
    with RunFolder(Path("run")).claim({}), pytest.raises(InputError, match="Another run"):
        evaluate("custom", questions, "--out", "run")


@pytest.mark.parametrize(("name", "layout"), [layout[:2] for layout in LAYOUTS[-2:]])
def test_jobs_run_at_once_within_a_video_and_across_them(script, evaluate, tmp_path, name, layout):
    both = threading.Barrier(2, timeout=20)
    script.reply = lambda call: Reply(count=both.wait())
    report = evaluate(name, layout(tmp_path / "data"), "--jobs", 2)
    assert report["methods"]["backglance"]["failures"] == {}


def test_runs_are_paired_by_question_id(script, evaluate, questions):
    evaluate("custom", questions, "--out", "before", "--limit", 1)
    script.reply = lambda call: Reply(choice="B")
    [pair] = evaluate("custom", questions, "--against", "before")["paired"]
    assert (pair["difference"], pair["losses"], pair["total"]) == (-100, 1, 1)


def test_subtitles_move_onto_the_clips_clock(script, evaluate, tmp_path):
    path = benchmarks.longvideobench(tmp_path / "lvb")
    evaluate("longvideobench", path)
    evaluate("longvideobench", path, "--no-subtitles", "--out", "silent")
    evaluate("videomme", benchmarks.videomme(tmp_path / "mme"))
    assert [(opened.subtitles, opened.settings.hearing) for opened in script.opened] == [
        ([Cue(1, 2.5, "add the salt"), Cue(5, 8, "then stir")], True),
        (None, False),
        ([Cue(1.2, 4, "add the salt")], True),
    ]


def test_a_window_ends_where_a_late_question_is_clamped(script, evaluate, tmp_path):
    path = benchmarks.streamingbench(tmp_path / "data")
    report = evaluate("streamingbench", path, "--only", "ct", "--window", 3)
    assert [call.since for call in script.asked] == [1, 5]
    assert any("sample_1_real_2" in note for note in report["notes"])


def test_sequential_questions_see_keys_only_on_request(script, evaluate, tmp_path):
    sqa = ("streamingbench", benchmarks.streamingbench(tmp_path / "data"), "--only", "SQA")
    script.reply = fail_with(ModelError("busy"), "And now")
    evaluate(*sqa)
    script.reply = lambda call: Reply()
    evaluate(*sqa)  # The whole conversation again, on a thread of its own.
    threads = [call.thread for call in script.asked]
    assert threads[0] == threads[1] != threads[2] == threads[3]
    assert script.asked[-1].question == "And now?"
    evaluate(*sqa, "--history", "official", "--out", "official")
    assert f"{QUESTION} Answer: {COLOURS[2]}" in script.asked[-1].question
    assert script.asked[-1].thread is None
    evaluate(*sqa, "--method", "uniform")  # It keeps no dialogue, so it is reminded.
    assert f"{QUESTION} Answer: {COLOURS[0]}" in script.asked[-1].question


def test_missing_videos_fail_their_questions_or_the_run(script, evaluate, questions):
    with pytest.raises(InputError, match="--videos"):
        evaluate("custom", questions, "--videos", "elsewhere")
    write_lines(questions, [custom_row("here"), custom_row("gone", video="gone.mp4")])
    row = evaluate("custom", questions)["methods"]["backglance"]
    assert (row["overall"], list(row["failures"])) == (50, ["gone"])


def test_questions_without_a_key_are_submitted_but_not_scored(script, evaluate, tmp_path):
    path = benchmarks.egoschema(tmp_path / "data")
    assert evaluate("egoschema", path, "--unkeyed")["methods"]["backglance"]["total"] == 2
    results = json.loads(Path("out/egoschema/backglance/submission/results.json").read_text())
    assert list(results.values()) == [0, 0, 0]
    (path / "subset_answers.json").unlink()
    assert evaluate("egoschema", path, "--out", "test")["methods"]["backglance"]["overall"] is None


def test_text_stays_text_in_the_terminal_and_the_page(script, command, questions):
    odd = "\x1b[2J[/bold]<img src=x>:smile:"
    write_lines(questions, [custom_row(odd, kind=odd, question="fail"), custom_row("fine")])
    script.reply = fail_with(ModelError(odd), "fail")
    code, printed = command("custom", questions)
    assert code == 0
    assert "\x1b" not in printed.out + printed.err
    assert "[/bold]<img src=x>:smile: (1)" in printed.out
    page = Path("out/custom/report.html").read_text()
    assert "<img" not in page
    assert "&lt;img src=x&gt;" in page


def test_no_answer_is_kept_from_before_a_code_change(script, evaluate, questions, monkeypatch):
    evaluate("custom", questions)
    monkeypatch.setattr("backglance.evals.run._code", lambda: "another")
    with pytest.raises(InputError, match="differs in code"):
        evaluate("custom", questions)
