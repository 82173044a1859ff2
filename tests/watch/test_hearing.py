"""Whatever could be heard is found: on any track or channel, whatever subtitles there are."""

from pathlib import Path

import av
import numpy as np
import pytest

from backglance.errors import InputError
from backglance.video.source import open_source
from support.stories import library, sentences, story
from support.videos import SOUND_RATE

EARLY, LATE = sentences(8, (1, 2)), sentences(8, (6, 7.5))
BOTH = [(1, "tone3 tone4"), (6, "tone3 tone4 tone5")]


def write_tracks(path, *tracks, languages=()):
    """Each track is a list of channels."""
    with av.open(path, "w") as container:
        layouts = [f"{len(track)}c" for track in tracks]
        streams = [container.add_stream("pcm_s16le", SOUND_RATE, layout=one) for one in layouts]
        for stream, language in zip(streams, languages, strict=False):
            stream.metadata["language"] = language
        for stream, track, layout in zip(streams, tracks, layouts, strict=True):
            for at in range(0, len(track[0]), 4000):
                samples = np.stack(track, axis=1)[at : at + 4000].reshape(1, -1)
                frame = av.AudioFrame.from_ndarray(samples, "flt", layout)
                frame.sample_rate, frame.pts = SOUND_RATE, at
                container.mux(stream.encode(frame))
    return path


def said(path, **settings):
    return [(line.start, line.text) for line in library(**settings).open(path).transcript()]


@pytest.mark.parametrize(
    "tracks",
    [
        [[EARLY], [LATE]],
        [[EARLY + LATE], [EARLY], [LATE]],
        [[EARLY + LATE, -EARLY - LATE]],
        [[EARLY, 0 * LATE, 0 * LATE, LATE, 0 * LATE, 0 * LATE]],
    ],
    ids=["two tracks", "a mix and its parts", "opposite phase", "a channel that mixes leave out"],
)
def test_every_track_and_channel_is_heard_once(tracks):
    assert said(write_tracks("call.mka", *tracks)) == BOTH


def test_a_clip_has_every_track_unless_one_is_chosen():
    def loud(**settings):
        clip = library(**settings).open("call.mka").clip(0, 8, "clip.mp4", overwrite=True)
        return [open_source(clip).sound(at, at + 0.5).std() > 0.1 for at in (1.2, 6.2)]

    write_tracks("call.mka", [EARLY], [LATE])
    assert (loud(), loud(audio_track=2)) == ([True, True], [False, True])


def test_a_track_or_a_language_can_be_chosen():
    film = write_tracks("film.mka", [EARLY], [LATE], languages=["eng", "ger"])
    assert said(film) == BOTH
    assert (said(film, audio_track=1), said(film, language="de")) == (BOTH[:1], BOTH[1:])
    with pytest.raises(InputError, match="no sound track 3"):
        said(film, audio_track=3)


def write_srt(path, start, line):
    Path(path).write_text(f"1\n00:00:0{start},000 --> 00:00:0{start + 1},000\n{line}\n")


@pytest.mark.parametrize(
    ("start", "line", "lines"),
    [
        (4, "NO ENTRY", [BOTH[0], (4, "NO ENTRY"), BOTH[1]]),
        (1, "Tone3, tone4!", [(1, "Tone3, tone4!"), BOTH[1]]),
        (1, "Bis morgen", [(1, "Bis morgen"), *BOTH]),
    ],
    ids=["forced", "partial", "foreign"],
)
def test_subtitles_hide_no_speech_and_double_none(start, line, lines):
    write_srt("talk.srt", start, line)
    assert sorted(said(story("talk.mp4", [""], 8, sound=EARLY + LATE))) == lines


def test_in_a_folder_bad_subtitles_stop_nothing_and_late_ones_are_read():
    Path("talks").mkdir()
    story("talks/1.mp4", ["red"], 8, sound=EARLY)
    story("talks/2.mp4", ["blue"], 8, sound=LATE)
    Path("talks/1.srt").write_text("no times here")
    (gap,) = library().open("talks").watch(quick=True).gaps
    assert "1.srt is not valid" in gap.reason
    assert said("talks") == [BOTH[0], (14, BOTH[1][1])]
    write_srt("talks/1.srt", 4, "Welcome")
    assert said("talks") == [BOTH[0], (4, "Welcome"), (14, BOTH[1][1])]
    assert library().open("talks").watch(quick=True).gaps == []
