"""Each tool, and the loop around them, driven by a scripted model over HTTP."""

import json

import numpy as np
import pytest

from backglance.api import Backglance
from backglance.models.ocr import Line
from backglance.settings import load_settings
from support.fakes import colours_in, fake_models, frames_of, scene
from support.server import FakeServer, ToolCall
from support.stories import library, replying, sentences
from support.videos import write_video

AT = 17.5
STRIPES = [900, 900, 950, 950]


def draw(time):
    """Red sinks, then green, red again and, after AT, blue. A corner has two-pixel stripes."""
    colour = ["red", "green", "red", "blue"][int(time // 6)]
    image = scene(colour, size=(720, 1280), slide=time % 6 / 6)
    image[640:, 1140:] = (np.arange(140) // 2 % 2 * 255)[:, None]
    return image


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    path = tmp_path_factory.mktemp("film") / "film.mp4"
    write_video(path, draw, 20, 2, sentences(20, (7, 8), (17, 19)), options={"g": "1"})
    library(home=path.parent / "home").watch(path)
    return path


class Talk:
    """One question, in which the model makes these rounds of calls and then stops."""

    def __init__(self, film, *rounds, reader=None, **settings):
        script = iter(rounds)
        with FakeServer(replying(tools=lambda _: next(script, None))) as server:
            models = fake_models(settings=load_settings(base_url=server.url))
            models.ocr.read = reader or models.ocr.read
            video = Backglance(models=models, home=film.parent / "home", **settings).open(film)
            self.answer = video.ask("What is in view right now?", at=AT)
        self.requests = [request for request in server.requests if request.tools]
        self.verdict, messages = server.requests[-1], self.requests[-1].messages
        self.results = [message["content"] for message in messages if message["role"] == "tool"]
        self.roles = [message["role"] for message in messages]
        self.images = self.requests[-1].images[len(self.requests[0].images) :]
        self.text = self.requests[-1].text.removeprefix(self.requests[0].text)


def test_replay_sends_images_after_the_tool_messages(film):
    calls = [ToolCall("replay", {"start": start, "end": start + 1, "count": 1}) for start in (7, 1)]
    talk = Talk(film, calls)
    assert talk.roles == ["user", "assistant", "tool", "tool", "user"]
    assert [colours_in(image) for image in talk.images] == [["red"], ["green"]]
    assert frames_of(talk.verdict)["frame@7.5"] == ["green"]
    assistant, *results = talk.requests[-1].messages[1:4]
    assert [c["id"] for c in assistant["tool_calls"]] == [m["tool_call_id"] for m in results]


def test_zoom_is_cut_from_the_full_resolution(film):
    (close,) = Talk(film, ToolCall("zoom", {"time": 1, "box": STRIPES})).images
    assert max(close.shape) == 448  # 96 by 72 pixels, enlarged so that a model can see them.
    assert np.count_nonzero(np.diff(close[168, :, 0] > 128)) >= 44  # Frames at 1024 blur them.


def test_read_text_reads_the_box(film):
    def reader(image):
        return [Line(f"{image.shape[1]} wide", (0, 0, 1, 1), 1.0)]

    calls = [ToolCall("read_text", {"time": 1, "box": STRIPES}), ToolCall("read_text", {"time": 2})]
    talk = Talk(film, calls, reader=reader)
    assert 'text@1.0: "64 wide"' in talk.text and 'text@2.0: "1280 wide"' in talk.text


def test_detect_and_track(film):
    calls = [
        ToolCall("detect", {"time": 6, "name": "green thing"}),
        ToolCall("detect", {"time": 6, "name": "red thing"}),
        ToolCall("track", {"start": 2, "end": 8, "name": "red thing"}),
    ]
    green, red, path = Talk(film, calls).results
    (box,) = json.loads(green.removeprefix("1 found, at ")[:-1])
    assert box == pytest.approx([203, 11, 400, 361], abs=4)
    assert red.startswith("0 found")
    assert "down" in path and "lost at 6." in path and "Track 2" not in path


def test_search_transcript_and_occurrences(film):
    searched = Talk(film, ToolCall("search_memory", {"query": "green square", "end": 11}))
    assert '"A green square.' in searched.text
    heard = Talk(film, ToolCall("transcript", {"start": 5, "end": 9}))
    assert heard.results == ["All that was said."]
    assert 'speech@7.0 to 8.0: "tone3 tone4"' in heard.verdict.text
    listed = Talk(film, ToolCall("list_occurrences", {"description": "red square"}))
    assert listed.results == ["2 candidates: 0.0-6.0 s, 12.0-17.5 s."]
    assert [colours_in(image) for image in listed.images] == [["red"], ["red"]]


def test_times_are_clamped_to_the_question(film):
    later = {"start": 18, "end": 1e9, "time": 19, "box": [0, 0, 1000, 1000], "name": "blue"}
    later |= {"query": "blue square", "description": "blue square"}
    calls = [ToolCall(name, later) for name in Talk(film).requests[0].tools[:-1]]
    talk = Talk(film, calls[:3], calls[3:6], calls[6:9], calls[9:])
    assert len(talk.results) == 10 and not any("Wrong" in result for result in talk.results)
    assert not any("blue" in colours_in(image) for image in talk.verdict.images)
    assert "tone5" not in talk.verdict.text
    assert max(piece.end for step in talk.answer.trace for piece in step.shown) == AT


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (ToolCall("open_file", {"path": "notes.txt"}), "Unknown tool. Choose from search_memory,"),
        (ToolCall("replay", '{"start": '), "not valid JSON"),
        (ToolCall("replay", {"start": "noon"}), "start: Input should be a valid number"),
        (ToolCall("replay", {"start": 0, "end": 9, "count": 500}), "count: Input should be less"),
        (ToolCall("replay", {"start": "nan", "end": 9}), "start: Input should be a finite"),
        (ToolCall("zoom", {"time": 1, "box": [500, 500, 400, 600]}), "The box is empty"),
        (ToolCall("replay", {"start": 9, "end": -9, "reader": "x"}), "Frames follow"),
    ],
)
def test_a_bad_call_is_told_what_to_fix(film, call, advice):
    talk = Talk(film, call)
    assert advice in talk.results[0]
    assert talk.answer.status == "answered"


def test_an_ablated_tool_cannot_be_called(film):
    talk = Talk(film, ToolCall("zoom", {"time": 1, "box": STRIPES}), ablate="no-zoom")
    assert talk.results[0].startswith("Unknown tool") and not talk.images


@pytest.mark.parametrize(("at_once", "rounds"), [(5, 8), (1, 24)])
def test_three_calls_a_round_and_24_in_all(film, at_once, rounds):
    calls = [
        [ToolCall("transcript", {"start": k, "end": n / 9}) for k in range(at_once)]
        for n in range(30)
    ]
    talk = Talk(film, *calls)
    assert len(talk.requests) == rounds
    assert sum(step.tool == "transcript" for step in talk.answer.trace) == 24


def test_a_model_that_only_repeats_its_calls_is_stopped(film):
    talk = Talk(film, *[ToolCall("transcript", {"start": 0, "end": 1})] * 30)
    assert len(talk.requests) == 3


def test_what_has_no_room_is_said_and_cannot_be_cited(film):
    rounds = [ToolCall("replay", {"start": s, "end": s + 3, "count": 16}) for s in range(0, 12, 3)]
    talk = Talk(film, *rounds)
    assert len(talk.verdict.images) == 64
    assert "no room for 3 more" in talk.verdict.text
    assert sum(p.kind == "frame" for s in talk.answer.trace[2:] for p in s.shown) == 64


def test_calls_beyond_a_turns_three_are_told_so(film):
    talk = Talk(film, [ToolCall("transcript", {"start": 0, "end": end}) for end in range(4)])
    assert talk.results[3].startswith("Skipped")
