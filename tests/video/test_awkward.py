"""Files as devices save them, made by ffmpeg, each with its true frame number in the picture."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from backglance.errors import InputError
from backglance.video.change import Sample, samples
from backglance.video.clip import export_clip
from backglance.video.source import Gap, Picture, open_source
from support.stories import library, view_of
from support.videos import number_in

ROOT = Path(__file__).resolve().parents[2]
FOOTAGE = ROOT / os.environ.get("FOOTAGE", "../shared/footage")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not (FOOTAGE.is_dir() and shutil.which("ffmpeg")), reason="needs FOOTAGE and ffmpeg"
    ),
]

WHOLE = {  # How many frames each holds.
    **dict.fromkeys(["plain.mp4", "vidéo 测试 100%.mp4", "cam-12:30:05.mp4", "av1.mp4"], 200),
    **dict.fromkeys(["rotate_90.mp4", "rotate_180.mp4", "rotate_270.mp4", "anamorphic.mp4"], 200),
    **dict.fromkeys(["hevc_10bit_hlg.mov", "hevc_10bit_pq.mov", "h264_bframes.avi"], 200),
    **dict.fromkeys(["cover_attached.mp4", "cover_first.mkv", "raw.h264"], 200),
    **dict.fromkeys(["start_offset.ts", "timestamp_reset.ts", "resolution_change.ts"], 200),
    **{"vfr.mp4": 110, "mediarecorder.webm": 110, "edit_list.mp4": 170, "animated.gif": 40},
    **{"interlaced.ts": 100, "raw_12fps.h264": 100},
}
WITH_GAP = [
    "damaged_middle.mp4",
    "starts_mid_gop.ts",
    "truncated.mkv",
    "truncated.ts",
    "truncated_faststart.mp4",
    "truncated_fragmented.mp4",
]


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    script, clip = FOOTAGE / "make_awkward_videos.sh", FOOTAGE / "clips" / "sailing-boats.mp4"
    subprocess.run(["bash", script, clip, folder], check=True, capture_output=True)
    return folder


def assert_upright_and_red(image):
    red, green, blue = image[6, 6]
    assert red > 220
    assert max(green, blue) < 90


@pytest.mark.parametrize("name", [*WHOLE, *WITH_GAP])
def test_the_right_frame_at_the_right_time(awkward, tmp_path, monkeypatch, name):
    if not (awkward / name).exists():
        pytest.skip("this ffmpeg cannot make the file")
    monkeypatch.chdir(awkward)
    source = open_source(name)
    items = list(source.pictures())
    pictures = [item for item in items if isinstance(item, Picture)]
    shown = {picture.time: number_in(picture.image()) for picture in pictures}
    (first,) = {number - round(time * 25) for time, number in shown.items()}
    assert first == (30 if name == "edit_list.mp4" else 0) or name == "starts_mid_gop.ts"
    assert list(shown) == sorted(shown)
    if name in WHOLE:
        assert len(items) == len(shown) == WHOLE[name]
    else:
        assert len(shown) >= 90
        assert any(isinstance(item, Gap) for item in items)

    times = [7.3, 0, 1, 3, 3.1, 5, 6.02, 99]
    expected = [max((t for t in shown if t <= time), default=min(shown)) for time in times]
    one_by_one = [source.frames_at([time])[0] for time in times]
    for frames in (source.frames_at(times), one_by_one):
        assert [(f.time, number_in(f.image)) for f in frames] == [(t, shown[t]) for t in expected]
    for frame in one_by_one:
        assert_upright_and_red(frame.image)
        shape = 4 / 3 if name == "resolution_change.ts" and frame.time >= 4 else 16 / 9
        assert frame.image.shape[1] / frame.image.shape[0] == pytest.approx(shape)

    found = [item for item in samples(source) if isinstance(item, Sample)]
    assert found[-1].tick == pictures[-1].end
    assert all(number_in(k.image) == shown[k.time] for sample in found for k in sample.kept)

    start = next(time for time in shown if time >= 0.6) + 0.01
    clip = open_source(export_clip(source, start, start + 1, tmp_path / "clip.mp4"))
    image = clip.frames_at([0])[0].image
    assert number_in(image) == number_in(source.frames_at([start])[0].image)
    assert_upright_and_red(image)
    assert clip.duration == pytest.approx(1, abs=0.1)
    assert (clip.sound(0, 1).std() > 0.03) == source.has_sound


@pytest.mark.parametrize("name", [*WHOLE, *WITH_GAP])
def test_a_watch_stores_the_right_times_and_reports_what_is_lost(awkward, name):
    if not (awkward / name).exists():
        pytest.skip("this ffmpeg cannot make the file")
    video = library(hearing=False).open(awkward / name)
    report = video.watch(quick=True)
    assert [gap.reason.startswith(name) for gap in report.gaps[:1]] == [True] * (name in WITH_GAP)
    times = view_of(video)["frames"].start.tolist()
    assert len(times) >= 3
    assert times == [frame.time for frame in video.source.frames_at(times)]


@pytest.mark.parametrize("name", ["audio_only.m4a", "audio_with_cover.m4a"])
def test_sound_alone(awkward, tmp_path, name):
    source = open_source(awkward / name)
    assert not source.has_picture
    assert [(s.tick, s.kept) for s in samples(source)] == [(tick, []) for tick in range(9)]
    assert open_source(export_clip(source, 2, 3, tmp_path / "clip.mp4")).sound(0, 1).std() > 0.03


def test_a_missing_index_is_named(awkward):
    with pytest.raises(InputError, match="index"):
        open_source(awkward / "truncated_no_index.mp4")


def test_two_picture_and_two_sound_tracks():
    source = open_source(FOOTAGE / "clips" / "space-telescope-cleanroom.mp4")
    times = [picture.time for picture in source.pictures(source.duration - 2)]
    assert times == sorted(set(times))
    assert source.frames_at([times[5]])[0].time == times[5]
    assert len(source.sound(1, 2)) == 16_000
