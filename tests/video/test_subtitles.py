import os
import shutil
import subprocess
from dataclasses import replace

import pytest

from backglance.errors import InputError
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
    assert open_source(video, subtitles=CUES[:1]).subtitles() == CUES[:1]
    assert open_source(video, subtitles=[]).subtitles() == []


def test_unusable_subtitles_name_the_cause(video):
    source, path = open_source(video), video.with_suffix(".srt")
    path.write_text(SRT, encoding="utf-16")
    with pytest.raises(InputError, match="not UTF-8"):
        source.subtitles()
    path.write_text("no times here")
    with pytest.raises(InputError, match="not valid"):
        source.subtitles()
    os.truncate(path, MAX_SUBTITLE_BYTES + 1)
    with pytest.raises(InputError, match="limit"):
        source.subtitles()
