"""The generated videos, the command's checks and the report of tool use. No extra is needed."""

import json

import pytest

from backglance.errors import ModelError
from backglance.evals.datasets import DATASETS
from backglance.evals.training.game import Game
from backglance.evals.training.lessons import Teacher
from backglance.evals.training.puzzles import write_puzzles
from support.cli import Cli
from support.stories import library, replying, requests_of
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


@pytest.mark.parametrize("citations", [[], [{"kind": "frame", "start": 0, "end": 0}]])
def test_an_answer_that_cites_nothing_new_is_taught_only_after_its_own_calls(
    cli, puzzles, citations
):
    samples, path = DATASETS["custom"].load(puzzles), taught_by_eval(cli, puzzles)
    records = list(map(json.loads, path.read_text().splitlines()))
    for record in records:
        record["answer"] |= {"citations": citations, "status": "answered"}
    path.write_text("\n".join(map(json.dumps, records)))
    teacher = Teacher(path, samples, ["read_text", "detect"])
    lessons = teacher.lessons(Game(library(method="eventmem"), alone=False), samples[0])
    assert [position.calls for position, reply in lessons if "choice" in reply] == [["read_text"]]


def test_the_tools_that_a_teacher_never_called_are_named(cli, puzzles, caplog):
    samples, path = DATASETS["custom"].load(puzzles), taught_by_eval(cli, puzzles)
    Teacher(path, samples, ["read_text", "detect"])
    Teacher(path, samples, ["search_memory", "read_text", "detect", "zoom"])
    [line] = caplog.messages
    assert line.endswith("never called: search_memory, zoom.")


@pytest.mark.parametrize("schema", ["Plan", "Verdict"])
def test_a_failed_call_is_raised_and_not_kept_as_a_wrong_answer(puzzles, schema, monkeypatch):
    balls, own = DATASETS["custom"].load(puzzles)[1], library()
    game, parse = Game(own, alone=False), own.models.chat.parse

    def failing(messages, wanted, **more):
        if wanted.__name__ == schema:
            raise ModelError("The server is busy.")
        return parse(messages, wanted, **more)

    with monkeypatch.context() as patch, pytest.raises(ModelError, match="busy"):
        patch.setattr(own.models.chat, "parse", failing)
        game.play(balls, ["Hard."] * 4)
    assert game.play(balls, ["Hard."] * 4).right is not None


def test_an_unusable_verdict_is_told_and_does_not_end_the_run(puzzles, caplog):
    own = library(replying(Verdict="No JSON."), method="eventmem")
    assert Game(own, alone=False).play(DATASETS["custom"].load(puzzles)[1], ["Hard."]).right is None
    assert "puzzle-0-count counts as unanswered" in caplog.text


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
