import threading
from unittest.mock import Mock

import pysubs2
import pytest
from markdown_it import MarkdownIt

from backglance.api import Utterance
from backglance.models.ocr import Line
from backglance.ui.cli.transcript import FORMATS
from support.cli import Cli, write_squares
from support.fakes import Reader, colours_in
from support.stories import cycle, sentences, story
from support.talks import write_subtitles

SIGNS = r"a <b>b</b> {\an8} c --> d & e"


@pytest.fixture
def cli(monkeypatch, capsys):
    return Cli(monkeypatch, capsys)


@pytest.fixture
def meeting(tmp_path):
    return story(tmp_path / "meeting.mp4", cycle(3))


@pytest.mark.parametrize("form", ["<v {}>{}</v>", "<v.loud {}>{}", "{}: {}"])
def test_speakers_are_named_and_a_range_cuts_no_line(cli, meeting, form):
    said = [("Ann Lee", "We begin."), ("Bo", "Note: it rains."), ("Ann Lee", "We end.")]
    write_subtitles(meeting, [form.format(*line) for line in said])
    assert cli("transcript", meeting, "--from", 2, "--to", "0:06", "--json").json == [
        {"start": 0, "end": 4, "text": "We begin.", "speaker": "Ann Lee"},
        {"start": 5, "end": 9, "text": "Note: it rains.", "speaker": "Bo"},
    ]
    assert cli("transcript", meeting, "--from", 10).out == "0:10  Ann Lee: We end.\n"
    assert not cli.requests


def test_one_label_is_no_speaker(cli, meeting):
    write_subtitles(meeting, ["Warning: hot.", "Let it cool."])
    assert [line["speaker"] for line in cli("transcript", meeting, "--json").json] == [None, None]


@pytest.mark.parametrize("form", ["srt", "vtt"])
def test_words_stay_words_in_subtitles(form):

    text = "\n".join(FORMATS[form]([Utterance(start=1, end=2.5, text=SIGNS)]))
    [event] = pysubs2.SSAFile.from_string(text, form)
    assert (event.start, event.end, text.count("-->")) == (1000, 2500, 1)
    assert "<b>" not in text and (form == "vtt" or "{\\" not in text)


def test_an_empty_transcript_says_why(cli, tmp_path):
    mute = write_squares("mute.mp4")
    quiet = story(tmp_path / "quiet.mp4", ["red"], sound=sentences(6))
    for words, reason in [
        ([mute], "has no sound"),
        ([quiet], "nobody speaks"),
        ([quiet, "--no-hearing"], "switched off"),
    ]:
        result = cli("transcript", *words, "--format", "json")
        assert (result.code, result.json) == (0, []) and reason in result.err
    assert cli("transcript", mute, "--from", 9).code == 2
    assert cli("transcript", mute, "--from", 3, "--to", 2).code == 2


def test_notes_are_markdown_with_each_slides_picture(cli, meeting, monkeypatch, tmp_path):
    def skim(self, image, before=None, moved=None):
        [colour] = colours_in(image)
        point = f"![{colour}](x) " + f"<i>{colour}</i> " * 40
        return [Line(f"All {colour}", (0, 0, 0.5, 0.1), 1), Line(point, (0, 0.3, 1, 0.35), 1)]

    monkeypatch.setattr(Reader, "skim", skim)
    cli.name = "fake-500m"
    assert cli("recap", meeting, "-o", "my notes.md").code == 0
    page = MarkdownIt().render((tmp_path / "my notes.md").read_text())
    assert page.count('<img src="my%20notes-pictures/') == page.count("<img") == 3
    assert "<i>" not in page and len(list(tmp_path.glob("my notes-pictures/*.jpg"))) == 3
    assert not cli.requests

    (tmp_path / "my notes.md").unlink()
    with monkeypatch.context() as patch:
        patch.setattr("backglance.api.Video.recap", lambda *_, **__: pytest.fail("It watched."))
        again = cli("recap", meeting, "-o", "my notes.md")
    assert again.code == 2 and "my notes-pictures already holds pictures. Add --force" in again.err
    assert cli("recap", meeting, "-o", "my notes.md", "--force").code == 0


def test_a_typed_chat_answers_while_the_pictures_are_still_to_come(cli, meeting, monkeypatch):
    answered, skim = threading.Event(), Reader.skim
    monkeypatch.setattr(Reader, "skim", lambda *given: answered.wait(30) and skim(*given))
    monkeypatch.setattr("backglance.ui.cli.chat.sys", Mock())  # Its streams are all terminals.

    def typed():
        yield "what is said between 0:00 and 0:04?"
        answered.set()
        yield "/quit"

    lines = typed()
    monkeypatch.setattr("builtins.input", lambda _: next(lines))
    write_subtitles(meeting, ["We begin."])
    cli.name = "fake-500m"
    out = cli("chat", meeting).out
    assert "“We begin.”" in out and "not got this far in the pictures" in out
