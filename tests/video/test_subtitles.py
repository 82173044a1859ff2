import os
import shutil
import subprocess
from dataclasses import replace

import pytest

from backglance.video.clock import stamp
from backglance.video.sound import Choice
from backglance.video.source import Cue, open_source
from backglance.video.subtitles import MAX_SUBTITLE_BYTES
from support.videos import write_numbered

CUES = [Cue(1, 2.5, "Fish & chips, two lines"), Cue(3, 4, "你好 Привет")]
SRT = """1
00:00:01,000 --> 00:00:02,500
<i>Fish</i> & chips,
two lines


2
00:00:03,000 --> 00:00:04,000
{\\an8}你好 Привет
"""
VTT = """WEBVTT

00:01.000 --> 00:02.500 align:start
<v Ann>Fish<00:00:01.500><c> &amp;</c> chips,
two lines

NOTE not for the viewer

second
00:03.000 --> 00:04.000
你好 Привет
"""
ASS = """[Script Info]
ScriptType: v4.00+

[V4+ Styles]

[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
Dialogue: 0,0:00:01.00,0:00:02.50,Default,,0,0,0,,{\\i1}Fish{\\i0} & chips,\\Ntwo lines
Comment: 0,0:00:02.00,0:00:03.00,Default,,0,0,0,,not for the viewer
Dialogue: 0,0:00:03.00,0:00:04.00,Default,,0,0,0,,你好 Привет
"""


@pytest.fixture
def video(tmp_path):
    return write_numbered(tmp_path / "talk [1].mp4", 5)


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
@pytest.mark.parametrize(
    ("name", "text"),
    [("talk [1].srt", SRT), ("TALK [1].en-US.VTT", VTT), ("talk [1].Ass", ASS)],
    ids=["srt", "vtt", "ass"],
)
def test_sidecars_give_the_same_cues(video, name, text, encoding, newline):
    video.with_name(name).write_text(text, encoding=encoding, newline=newline)
    first = replace(CUES[0], speaker="Ann" if text is VTT else None)
    assert open_source(video).subtitles() == [first, CUES[1]]


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg command")
@pytest.mark.parametrize(
    ("name", "codec"), [("a.mkv", "srt"), ("a.mkv", "ass"), ("a.mp4", "mov_text")]
)
def test_embedded_tracks_give_the_same_cues(video, name, codec):
    lines, path = video.with_name("lines.srt"), video.with_name(name)
    lines.write_text(SRT, encoding="utf-8")
    command = ["ffmpeg", "-v", "error", "-i", video, "-i", lines, "-c:v", "copy", "-c:s", codec]
    subprocess.run([*command, path], check=True, stdin=subprocess.DEVNULL)
    assert open_source(path).subtitles() == CUES


def test_another_videos_subtitles_are_not_taken(video):
    shutil.copy(video, video.with_suffix(".extra.mp4"))
    video.with_suffix(".extra.srt").write_text(SRT, encoding="utf-8")
    assert open_source(video).subtitles() == []


def test_a_folder_shifts_cues_onto_its_timeline(video):
    write_numbered(video.with_name("a.mp4"), 2)
    video.with_suffix(".srt").write_text(SRT, encoding="utf-8")
    assert [cue.start for cue in open_source(video.parent).subtitles()] == [3, 5]


def test_given_cues_replace_the_files(video):
    video.with_suffix(".srt").write_text(SRT, encoding="utf-8")
    source = open_source(video)
    for given in (CUES[:1], []):
        source.given_cues = given
        assert source.subtitles() == given


def test_unusable_subtitles_are_a_named_gap(video):
    path = video.with_suffix(".srt")
    for size, cause in ((13, "not valid"), (MAX_SUBTITLE_BYTES + 1, "limit")):
        path.write_text("no times here")
        os.truncate(path, size)
        source = open_source(video)
        (gap,) = source.unheard(0, 5)
        assert source.subtitles() == [] and path.name in gap.reason and cause in gap.reason


def subtitles(video, *cues, suffix=".vtt", encoding="utf-8"):
    lines = (f"{stamp(start)} --> {stamp(end)}\n{text}\n" for start, end, text in cues)
    video.with_suffix(suffix).write_text("\n".join(["WEBVTT\n", *lines]), encoding)
    return open_source(video).subtitles()


@pytest.mark.parametrize(
    ("encoding", "line"),
    [
        ("cp1252", "Où est la crème brûlée? Très bien, à demain."),
        ("cp1252", "It’s “fine” – naïve, £5. Não há ação."),
        ("cp1252", "A café."),
        ("cp1251", "Поезд уходит в полдень, а мы ещё дома."),
        ("cp1250", "Zażółć gęślą jaźń, proszę państwa."),
        ("cp1254", "Yarın sabah İstanbul'a gideceğiz."),
        ("cp1255", "הרכבת יוצאת בצהריים"),
        ("gbk", "我把钥匙放在桌子上了"),
        ("utf-8", "Zoë at the café. Doë Tîgé-Fuçvônî"),
        ("utf-16", "Grüße 你好"),
        ("utf-16-be", "Grüße"),
    ],
)
def test_subtitles_are_read_in_their_own_encoding(video, encoding, line):
    assert subtitles(video, (1, 2, line), encoding=encoding) == [Cue(1, 2, line)]


def test_an_accent_at_the_end_of_long_subtitles_is_read(video):
    plain = [(0, 1, "Well, we can go over there. " * 10_000)]
    assert subtitles(video, *plain, (2, 3, "A café."), encoding="cp1252")[-1].text == "A café."


def test_captions_that_scroll_or_grow_give_each_line_once(video):
    one, two = "lift the lid", "stir it well"
    scrolling = [(0, 1, f" \n{one}"), (1, 1.01, f"{one}\n "), (1.01, 2, f"{one}\n{two}")]
    scrolling += [(2, 2.01, two), (2.01, 3, f"{two}\n{two}")]
    assert subtitles(video, *scrolling) == [Cue(0, 1, one), Cue(1.01, 2, two), Cue(2.01, 3, two)]
    growing = [(0, 1, "lift"), (1, 2, "lift the"), (2, 3, one), (3, 4, f"{one}\n{two}")]
    assert subtitles(video, *growing) == [Cue(0, 3, one), Cue(3, 4, two)]
    assert len(subtitles(video, (0, 1, "No."), (1, 2, "No."), (2, 3, "No."))) == 3


def test_telemetry_is_not_speech(video):
    readings = [(n, n + 1, f"Frame {n} [iso: 100] [lat: 48.{n}] [alt: -{n}]") for n in range(4)]
    assert subtitles(video, *readings) == []


def test_whole_subtitles_go_before_forced_ones_and_a_language_can_be_chosen(video):
    for labels in ("en.forced", "english", "deutsch.ger"):
        subtitles(video, (1, 2, labels), suffix=f".{labels}.vtt")
    source = open_source(video)
    assert source.subtitles()[0].text == "english"
    source = open_source(video)
    source.choice = Choice(language="de")
    assert source.subtitles()[0].text == "deutsch.ger"
