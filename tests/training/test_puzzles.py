"""The generated videos, the command's checks and the report of tool use. No extra is needed."""

import pytest

from backglance.evals.datasets import DATASETS
from backglance.evals.training.puzzles import write_puzzles
from support.cli import Cli
from support.fakes import describe
from support.server import ToolCall
from support.stories import library, replying, requests_of


@pytest.fixture
def cli(monkeypatch, capsys):
    return Cli(monkeypatch, capsys)


@pytest.fixture
def puzzles(tmp_path):
    return write_puzzles(tmp_path / "puzzles", 2)


def marked(image):
    return (image[..., 1] < 100).any()


def test_no_frame_shows_the_answer_without_a_tool(puzzles):
    for sample in DATASETS["custom"].load(puzzles):
        video = library(method="eventmem").open(sample.video)
        video.ask(sample.question, options=sample.options)
        shown = [image for request in requests_of(video) for image in request.images]
        assert shown and not any(map(marked, shown))
        assert marked(video.frame(sample.evidence[0][0]))


def test_eval_reports_tool_use_by_kind_before_and_after(cli, puzzles):
    def detect_balls(request):
        first = len(request.body["messages"]) == 1
        if first and "balls" in request.text:
            return ToolCall("detect", {"time": 0.5, "name": "red ball"})
        return describe(request)

    run = ["eval", "custom", puzzles, "--method", "eventmem", "--out"]
    cli(*run, "before")
    cli.reply = replying(tools=detect_balls)
    use = cli(*run, "after", "--against", "before", "--json").json["tool_use"]
    assert use["eventmem"] == {"written": {"any tool": 0}, "count": {"any tool": 1, "detect": 1}}
    assert use["eventmem in before"]["count"] == {"any tool": 0}
    assert "count: detect" in cli(*run, "after", "--against", "before").out


def test_what_cannot_be_trained_is_refused(cli, puzzles, monkeypatch):
    def refusal(*flags):
        result = cli("train", "custom", puzzles, "--questions", "1", *flags)
        assert result.code == 2
        return result.err

    assert "--group" in refusal("--group", "1")
    assert "--holdout" in refusal("--holdout", "2")
    monkeypatch.setattr("backglance.errors.find_spec", lambda name: None)
    assert "pip install -c constraints.txt -e '.[train]'" in refusal()
    monkeypatch.setattr("backglance.errors.find_spec", lambda name: True)
    assert "no tools" in refusal("--method", "uniform")
