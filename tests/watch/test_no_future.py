"""A question at time T sends the model the same requests, whatever memory holds after T."""

import json
import tempfile

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from backglance.graph.presets import METHOD_NAMES
from backglance.memory.memory import LAYERS
from backglance.memory.records import Span
from backglance.watch.watcher import view_at
from support.fakes import colours_in
from support.server import ToolCall
from support.stories import library, replying, requests_of, sentences, story

# At T the blue episode and a sentence are both open. Yellow and tone20 come only later.
T = 42.7
COLOURS = ["red", "green", "red", "green", "red", "green", "blue", "blue", "yellow", "yellow"]
SPEECH = [(3, 5), (14.5, 17), (26.5, 29), (40, 50)]
QUESTIONS = [
    ("What colour is the square now?", ["red", "blue"]),
    ("What was said last?", None),
    ("How many times does a green square appear?", None),
    ("Summarise the video.", None),
]


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    path = tmp_path_factory.mktemp("film") / "film.mp4"
    return story(path, COLOURS, each=5.5, seconds=66, sound=sentences(66, *SPEECH))


def greedy(request):
    """Asks every tool for what comes after T."""
    calls = [
        ToolCall("search_memory", {"query": "a bright square", "start": 0, "end": 66}),
        ToolCall("replay", {"start": 40, "end": 60}),
        ToolCall("transcript", {"start": 40, "end": 60}),
        ToolCall("scan", {"start": 40, "end": 60}),
        ToolCall("detect", {"time": 50, "name": "square"}),
    ]
    done = sum(message["role"] == "tool" for message in request.messages)
    return [call for call in calls if call.name in request.tools][done : done + 3] or None


def asked(video):
    requests_of(video).clear()
    answers = [video.ask(text, T, options, thread="one") for text, options in QUESTIONS]
    bodies = [json.dumps(request.body, sort_keys=True) for request in requests_of(video)]
    return bodies, [answer.model_dump(exclude={"usage", "trace"}) for answer in answers]


@pytest.mark.parametrize("profile", ["capable", "small"])
@pytest.mark.parametrize("method", METHOD_NAMES)
@pytest.mark.slow
def test_requests_are_the_same_on_a_finished_memory(film, tmp_path, method, profile):
    def watched(home, until):
        reply = replying(tools=greedy)
        return library(reply, profile, method=method, home=tmp_path / home).watch(film, until)

    finished, partial = watched("finished", None), watched("partial", T)
    bodies, answers = asked(finished)
    assert (bodies, answers) == asked(partial)
    assert bodies
    assert not any(word in body for body in bodies for word in ("yellow s", "tone20"))
    assert not any("yellow" in colours_in(i) for r in requests_of(finished) for i in r.images)
    assert all(c["end"] <= T for answer in answers for c in answer["citations"])


def test_the_open_sentence_and_episode_are_worked_out_and_not_stored(film):
    video = library().watch(film)
    view = view_at(video._run(), T)
    sentence, episode = view["speech"][-1], view["episodes"][-1]
    assert (sentence.start, sentence.end) == (pytest.approx(40, abs=0.5), T)
    assert sentence.text.startswith("tone3") and "tone9" not in sentence.text
    assert (episode.start, episode.end, episode.text) == (28, T, "A green square. A blue square.")
    kept = video._watched.memory.view(T)
    assert (kept["episodes"].end.max(), kept["speech"].end.max()) == (28, 17)


def damaged_folder(root, *homes):
    """One video for each home, of a folder whose middle file has gone missing."""
    if not (root / "cam").exists():
        (root / "cam").mkdir()
        story(root / "cam/1.mp4", COLOURS[:5], each=6.1, sound=sentences(30.5, (3, 5), (14.5, 30)))
        story(root / "cam/3.mp4", COLOURS[5:], each=3.1, sound=sentences(15.5, (2, 12)))
    middle = story(root / "cam/2.mp4", ["blue"], each=3)
    videos = [library(home=home).open(root / "cam") for home in homes]
    middle.unlink()
    return videos


@pytest.mark.slow
def test_memory_at_any_time_is_the_same_while_it_grows(tmp_path):
    (finished,) = damaged_folder(tmp_path, tmp_path / "finished")
    finished.watch()

    def seen(video, at):
        view = view_at(video._run(), min(at, video.duration))
        return [list(view[layer]) for layer in LAYERS], view.unseen(Span(0, 99))

    @settings(max_examples=4, derandomize=True, deadline=None, database=None)
    @given(st.sets(st.integers(0, 500).map(lambda tenths: tenths / 10), min_size=3, max_size=3))
    @example({28.0, 30.7, 31.0, 42.7, 48.9, 49.2})  # Around a window's end, the gap and the end.
    def check(times):
        (growing,) = damaged_folder(tmp_path, tempfile.mkdtemp(dir=tmp_path))
        for at in sorted(times):
            growing.watch(at)
            assert seen(growing, at) == seen(finished, at)

    check()
