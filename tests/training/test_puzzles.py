"""The generated videos, the command's checks and the report of tool use. No extra is needed."""

import pytest

from backglance.evals.datasets import DATASETS
from backglance.evals.training.game import Game
from backglance.evals.training.lessons import Teacher
from backglance.evals.training.puzzles import write_puzzles
from support.cli import Cli
from support.stories import library, requests_of
from support.teaching import DETECT, taught_by_eval


@pytest.fixture
def cli(monkeypatch, capsys):
    return Cli(monkeypatch, capsys)


@pytest.fixture
def puzzles(tmp_path):
    return write_puzzles(tmp_path / "puzzles", 1)


def marked(image):
    return (image[..., 1] < 100).any()


def test_no_frame_shows_the_answer_without_a_tool(puzzles):
    for sample in DATASETS["custom"].load(puzzles):
        video = library(method="eventmem").open(sample.video)
        video.ask(sample.question, sample.at, options=sample.options)
        shown = [image for request in requests_of(video) for image in request.images]
        assert shown and not any(map(marked, shown))
        assert marked(video.frame(sample.evidence[0][0])) == ("length" not in sample.id)


def test_eval_reports_tool_use_by_kind_before_and_after(cli, puzzles):
    run = ["eval", "custom", puzzles, "--method", "eventmem", "--out"]
    cli(*run, "before")
    taught_by_eval(cli, puzzles, "after")
    use = cli(*run, "after", "--against", "before", "--json").json["tool_use"]
    assert use["eventmem"]["count"] == {"any tool": 1, "detect": 1}
    assert use["eventmem"]["length"] == use["eventmem in before"]["count"] == {"any tool": 0}
    assert "count: detect" in cli(*run, "after", "--against", "before").out


def test_the_warm_start_shows_every_opening_once_and_no_guess(cli, puzzles):
    samples = DATASETS["custom"].load(puzzles)
    teacher = Teacher(taught_by_eval(cli, puzzles), samples, ["read_text", "detect"])
    assert teacher.samples == samples[:2]  # It got the third wrong.
    game, balls = Game(library(method="eventmem"), alone=False), samples[1]
    lessons = list(teacher.lessons(game, balls))
    time = balls.evidence[0][0]
    assert [reply for position, reply in lessons if not position.calls] == [
        '<tool_call>{"name": "answer',
        f'<tool_call>{{"name": "read_text", "arguments": {{"time": {time}}}}}</tool_call>',
        DETECT.replace("0.1", str(time)),
    ]
    [(position, answer)] = [lesson for lesson in lessons if lesson[0].calls]
    assert position.calls == ["detect"] and "1 found" in position.messages[2].text
    assert game.play(balls, [lessons[2][1], answer]).right


def test_a_position_is_played_from_the_start_but_each_frame_is_looked_at_once(puzzles):
    balls, own, looks = DATASETS["custom"].load(puzzles)[1], library(method="eventmem"), []
    own.models.detector.detect = lambda image, names: looks.append(names) or []
    game = Game(own, alone=False)
    assert game.play(balls, [DETECT]).messages
    ended = game.play(balls, [DETECT, "It is hard to say.", "It is hard to say."])
    assert not ended.messages and ended.calls == ["detect"] and len(looks) == 1
    assert ended.right == (balls.key == "A")  # The fake answers for it, always with A.
    assert Game(library(method="eventmem"), alone=True).play(balls, ["Hard."]).right is None


def test_what_cannot_be_trained_is_refused(cli, puzzles, monkeypatch):
    def refusal(*flags):
        result = cli("train", "custom", puzzles, "--questions", "1", *flags)
        assert result.code == 2
        return result.err

    assert "--group" in refusal("--group", "1")
    assert "--holdout" in refusal("--holdout", "1")
    monkeypatch.setattr("backglance.errors.find_spec", lambda name: None)
    assert "pip install -c constraints.txt -e '.[train]'" in refusal()
    monkeypatch.setattr("backglance.errors.find_spec", lambda name: True)
    assert "no tools" in refusal("--method", "uniform")
    assert "missing.jsonl" in refusal("--teacher", "missing.jsonl")
    cli("eval", "custom", puzzles, "--method", "blind", "--out", "blind")
    assert "has no call" in refusal("--teacher", "blind/blind/records.jsonl")
    (puzzles.parent / "adapter_config.json").touch()
    assert "already holds an adapter" in refusal("--out", puzzles.parent)
