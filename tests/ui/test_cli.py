import json
from pathlib import Path

import av
import cv2
import pysubs2
import pytest
from markdown_it import MarkdownIt

from backglance.api import Chapter, Event
from backglance.ui.cli.recap import as_markdown, as_vtt
from support.cli import Cli, write_squares
from support.fakes import colours_in, describe

USAGE = {"model_calls", "images", "prompt_tokens", "output_tokens", "seconds"}


@pytest.fixture
def cli(monkeypatch, capsys):
    write_squares("my door.mp4", said="The parcel is here.")
    return Cli(monkeypatch, capsys)


def test_watch_resumes_and_then_has_nothing_to_do(cli):
    assert cli("watch", "my door.mp4", "--until", "0:03", "--json").json["duration"] == 3
    result = cli("watch", "my door.mp4", "--json")
    assert (result.code, result.json["duration"], result.json["gaps"]) == (0, 8, [])
    assert result.json["usage"].keys() >= USAGE
    assert result.json["usage"]["model_calls"] > 0
    assert "fake-27b" in result.err and "capable profile" in result.err
    assert cli("watch", "my door.mp4", "--json").json["usage"]["model_calls"] == 0


def test_watch_fails_while_calls_have_failed(cli):
    cli.reply = lambda request: "?" if request.schema == "WindowObservation" else describe(request)
    result = cli("watch", "my door.mp4")
    assert result.code == 1 and "not described" in result.out and "Watch again" in result.err
    cli.reply = describe
    assert cli("watch", "my door.mp4").code == 0


def test_a_change_of_model_is_told(cli):
    assert "afresh" not in cli("watch", "my door.mp4").err
    cli.name = "fake-500m"
    told = cli("watch", "my door.mp4").err
    assert told.count("afresh with fake-500m") == 1 and "small profile" in told


def test_ask_as_json(cli):
    options = ("--option", "red", "--option", "blue")
    answer = cli("ask", "my door.mp4", "Which square?", "--at", "0:03", *options, "--json").json
    assert (answer["choice"], answer["status"], answer["at"]) == ("A", "answered", 3)
    assert answer["usage"].keys() >= USAGE and "trace" not in answer
    assert answer["citations"] and all(c["end"] <= 3 and c["kind"] for c in answer["citations"])


def test_the_trace_stays_out_of_the_answer(cli):
    result = cli("ask", "my door.mp4", "Which square?", "--trace")
    assert "> plan" in result.err and "> plan" not in result.out and "[1] 0:0" in result.out
    traced = cli("ask", "my door.mp4", "Which square?", "--trace", "--json").json
    assert traced["trace"][0]["node"] == "observe"


def test_a_quick_answer_prints_its_notes(cli):
    words = ("ask", "my door.mp4", "Which square?", "--quick")
    notes = cli(*words, "--json").json["notes"]
    assert notes and f"Note: {notes[0]}" in cli(*words).out
    assert not any(request.schema == "WindowObservation" for request in cli.requests)


def test_saving_writes_the_cited_pixels_and_replaces_nothing(cli):
    words = ("ask", "my door.mp4", "Which square?", "--at", "3", "--method", "recent")
    assert cli(*words, "--save", "a/b").code == 0
    (clip,), (picture,) = Path("a/b").glob("*.mp4"), Path("a/b").glob("*.jpg")
    assert colours_in(cv2.imread(str(picture))[..., ::-1]) == ["red"]
    with av.open(clip) as container:
        assert container.duration / av.time_base < 3.3
    picture.write_text("mine")
    cli(*words, "--save", "a/b")
    assert picture.read_text() == "mine" and len(list(Path("a/b").iterdir())) == 4


def test_a_folders_results_name_their_file(cli):
    Path("cam").mkdir()
    write_squares("cam/1.mp4")
    write_squares("cam/2.mp4", "green", "yellow")
    assert "2.mp4 at 0:0" in cli("ask", "cam", "What is there?", "--method", "recent").out
    assert "2.mp4 at 0:0" in cli("search", "cam", "yellow", "--limit", "1").out
    assert cli("clip", "cam", "7", "9", "-o", "seam.mp4").code == 0


def test_search(cli):
    (best,) = cli("search", "my door.mp4", "blue square", "--limit", "1", "--json").json
    assert best.keys() >= {"start", "end", "kind", "text", "score"} and best["start"] >= 3.8
    found = cli("search", "my door.mp4", "parcel").out
    assert "0:01-0:03" in found and '"The parcel is here."' in found
    assert not cli.requests


def test_recap_in_each_form(cli):
    assert "blue square" in cli("recap", "my door.mp4").out
    chapters = cli("recap", "my door.mp4", "--from", "2", "--to", "0:06", "--json").json
    assert (chapters[0]["start"], chapters[-1]["end"]) == (2, 6)
    assert cli("recap", "my door.mp4", "--format", "markdown").out.startswith("## 0:00")
    assert cli("recap", "my door.mp4", "-o", "recap.vtt").out == ""
    cues = pysubs2.load("recap.vtt")
    assert (cues[0].start, cues[-1].end) == (0, 8000)
    assert cli("recap", "my door.mp4", "-o", "recap.vtt", "--json", "--force").code == 0
    assert json.loads(Path("recap.vtt").read_text())


@pytest.mark.parametrize("name", ["my door.mp4", "My Door.en.vtt", "no/such.txt", "."])
def test_a_recap_never_lands_on_the_footage_or_its_subtitles(cli, name):
    before = {path: path.read_bytes() for path in Path().glob("*.*")}
    assert cli("recap", "my door.mp4", "-o", name, "--force").code == 2
    assert {path: path.read_bytes() for path in Path().glob("*.*")} == before
    assert not cli.requests


def test_recap_text_stays_text():
    text = "<img src=x> ![a](b) *c* `d` &amp; ~~e~~ --> <b>f</b> #"
    event = Event(start=0, end=3661.5, kind="event", text=text)
    chapters = [Chapter(start=0, end=1, title=text, events=[event])]
    tokens = MarkdownIt().enable("strikethrough").parse("\n".join(as_markdown(chapters)))
    inline = [token.children[-1].content for token in tokens if token.type == "inline"]
    assert inline == [f"0:00-0:01 {text}", f" {text}"]
    *_, times, cue = as_vtt(chapters)
    assert times == "00:00:00.000 --> 01:01:01.500" and not set("<>") & set(cue)


def test_clip_replaces_only_when_forced(cli):
    words = ("clip", "my door.mp4", "0:05", "20", "-o", "cut.mp4")
    assert cli(*words, "--json").json == {"path": str(Path.cwd() / "cut.mp4"), "start": 5, "end": 8}
    with av.open("cut.mp4") as container:
        assert colours_in(next(container.decode(video=0)).to_ndarray(format="rgb24")) == ["blue"]
    assert (cli(*words).code, cli(*words, "--force").code) == (2, 0)


def test_list_and_forget(cli):
    assert cli("list", "--json").json == []
    cli("watch", "my door.mp4", "--until", "4")
    (card,) = cli("list", "--json").json
    assert "0:04 of 0:08" in cli("list").out
    assert cli("list", "--json", "--home", "elsewhere").json == []
    assert "Forgot my door.mp4" in cli("forget", card["id"]).out
    assert cli("list", "--json").json == [] and Path("my door.mp4").exists()


def test_a_flag_beats_a_variable_which_beats_the_file(cli, monkeypatch):
    Path(".env").write_text("BACKGLANCE_METHOD=blind\n")
    assert "blind method" in cli("watch", "my door.mp4").err
    monkeypatch.setenv("BACKGLANCE_METHOD", "recent")
    assert "recent method" in cli("watch", "my door.mp4").err
    assert "uniform method" in cli("watch", "my door.mp4", "--method", "uniform").err


def test_a_settings_file_as_windows_saves_it_is_read_or_its_fault_is_named(cli):
    text = "backglance_method=Blind\n\nBACKGLANCE_PROFILE = SMALL\n"
    Path(".env").write_text(text, "utf-8-sig", newline="\r\n")
    assert "small profile, blind method" in cli("watch", "my door.mp4").err
    Path(".env").write_text(text, "utf-16")
    refused = cli("watch", "my door.mp4")
    assert refused.code == 2 and ".env is not UTF-8" in refused.err


def test_a_question_past_the_limit_is_refused_before_any_watching(cli):
    refused = cli("ask", "my door.mp4", "why " * 10_000)
    assert refused.code == 2 and "The question is longer than" in refused.err
    assert not cli.requests


def test_a_start_puts_citations_on_the_wall_clock(cli):
    words = ("ask", "my door.mp4", "What is there?", "--method", "recent")
    assert "recorded 2024-05-06 09:30:0" in cli(*words, "--start", "2024-05-06 09:30").out


def test_list_tells_a_glance_from_a_watch(cli):
    for flags, told in [("--quick", ", glanced only"), ("--until=4", ", observed to 0:04")]:
        cli("watch", "my door.mp4", flags)
        assert f"0:08 of 0:08{told}" in cli("list").out
    cli("watch", "my door.mp4")
    assert "0:08 of 0:08  " in cli("list").out


@pytest.mark.parametrize("place", range(4))
def test_a_flag_may_stand_anywhere_among_a_zones_words(cli, place):
    words = ["street", "0,0", "1,0.3"]
    words.insert(place, "--ignore")
    assert cli("zone", "my door.mp4", *words).out == "street (ignored): 0,0 1,0 1,0.3 0,0.3\n"
    wrong = cli("zone", "my door.mp4", *words, "--bogus")
    assert wrong.code == 2 and "unrecognized arguments: --bogus" in wrong.err
