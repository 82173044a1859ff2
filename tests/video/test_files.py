"""Single files, with small generated twins of the kinds that devices save."""

import os
import select
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from fractions import Fraction

import av
import numpy as np
import pytest

from backglance.errors import InputError
from backglance.video.source import FootageGone, Gap, Picture, open_source
from support.videos import beep, number_in, numbered, write_numbered, write_video


def pictures(source, start=0.0):
    return [item for item in source.pictures(start) if isinstance(item, Picture)]


def gaps(source):
    return [item for item in source.pictures() if isinstance(item, Gap)]


def numbers(source, times):
    return [number_in(frame.image) for frame in source.frames_at(times)]


def loud_span(sound):
    loud = np.flatnonzero(np.abs(sound) > 0.2) / 16_000
    return loud[0], loud[-1]


@pytest.mark.parametrize("suffix", ["mp4", "mov", "mkv", "ts", "avi", "flv", "h264"])
def test_each_container_gives_the_right_frame_at_the_right_time(tmp_path, suffix):
    source = open_source(write_numbered(tmp_path / f"cam-12:30 测试 100%.{suffix}", 9))
    assert source.duration == pytest.approx(9, abs=0.25)
    assert [(p.time, number_in(p.image())) for p in pictures(source)] == [
        (n / 10, n) for n in range(90)
    ]
    assert numbers(source, [8.35, 0, 2.0, 1.99, 2.1, 6.5, 2.0, 500]) == [
        83, 0, 20, 19, 21, 65, 20, 89,
    ]  # fmt: skip
    assert pictures(source, 4.55)[0].time == 4.5
    assert not gaps(source)


def test_a_pause_in_variable_rate_video_never_shows_the_future(tmp_path):
    source = open_source(write_numbered(tmp_path / "a.mp4", 9, skip=lambda t: 2 < t < 7))
    assert [frame.time for frame in source.frames_at([2.5, 6.99, 7])] == [2, 2, 7]
    assert not gaps(source)


def test_exact_frame_times_are_found_at_thirty_a_second(tmp_path):
    source = open_source(write_numbered(tmp_path / "a.mp4", 2, fps=30))
    assert numbers(source, [n / 30 for n in range(60)]) == list(range(60))


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_rotated_video_is_upright(tmp_path, turns):
    path = write_video(
        tmp_path / "a.mp4",
        lambda time: np.rot90(numbered(37), -turns),
        1,
        prepare=lambda stream: stream.set_display_rotation(90 * turns),
    )
    picture = pictures(open_source(path))[0]
    assert picture.image().shape == (112, 192, 3)
    assert number_in(picture.image()) == number_in(picture.gray(96)) == 37
    assert picture.gray(96).shape == (56, 96)


def test_wide_pixels_are_stretched(tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    source = open_source(write_numbered(tmp_path / "a.mp4", 1, prepare=widen))
    assert source.frames_at([0])[0].image.shape == (112, 384, 3)
    assert source.frames_at([0], longest=96)[0].image.shape == (28, 96, 3)


def test_joined_recordings_run_on_in_picture_and_sound(tmp_path):
    one = write_numbered(tmp_path / "1.ts", 4, sound=beep(4, 0, 0))
    two = write_numbered(tmp_path / "2.ts", 4, first=40, sound=beep(4, 1, 2))
    joined = tmp_path / "joined.ts"
    joined.write_bytes(one.read_bytes() + two.read_bytes())
    source = open_source(joined)
    assert numbers(source, [7.5]) == [75]
    assert numbers(source, [1, 3.9, 4, 6.2]) == [10, 39, 40, 62]
    assert loud_span(source.sound(0, 8)) == pytest.approx((5, 6), abs=0.1)


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_a_truncated_file_names_its_missing_tail(tmp_path, suffix):
    path = write_numbered(tmp_path / f"a.{suffix}", 20)
    os.truncate(path, path.stat().st_size * 7 // 10)
    source = open_source(path)
    last, (gap,) = pictures(source)[-1], gaps(source)
    assert 5 < last.time < 16
    assert (gap.start, gap.end, gap.reason) == (last.end, 20, f"a.{suffix} is cut short")
    assert source.frames_at([19])[0].time == last.time


def test_damage_is_a_gap_and_reading_goes_on(tmp_path):
    path = write_numbered(tmp_path / "a.mp4", 8)
    with av.open(str(path)) as container:
        position = [packet.pos for packet in container.demux(video=0)][25]
    with path.open("r+b") as file:
        file.seek(position)
        file.write(bytes(40))
    source = open_source(path)
    (gap,) = gaps(source)
    assert 2 < gap.start < 3
    assert gap.end == 4
    assert all(number_in(p.image()) == round(p.time * 10) for p in pictures(source))
    assert numbers(source, [3.5, 4, 7.9]) == [round(gap.start * 10) - 1, 40, 79]


def test_one_frame_is_a_video(tmp_path):
    source = open_source(write_numbered(tmp_path / "a.mp4", 0.1, first=9))
    assert numbers(source, [0, 60]) == [9, 9]
    assert not source.has_sound


def test_the_last_picture_stays_while_sound_runs_on(tmp_path):
    source = open_source(write_numbered(tmp_path / "a.mp4", 2, sound=beep(6, 4, 5)))
    assert not gaps(source)
    assert pictures(source)[-1].end == source.duration == pytest.approx(6, abs=0.1)
    assert loud_span(source.sound(3, 6)) == pytest.approx((1, 2), abs=0.02)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_sound_keeps_to_the_picture_clock(tmp_path, suffix):
    source = open_source(write_numbered(tmp_path / f"a.{suffix}", 9, sound=beep(9, 6, 7)))
    sound = source.sound(5.5, 8)
    assert (sound.shape, sound.dtype) == ((40_000,), np.float32)
    assert loud_span(sound) == pytest.approx((0.5, 1.5), abs=0.02)
    assert len(source.sound(8, 99)) == pytest.approx(16_000, abs=2000)
    assert len(source.sound(50, 99)) == 0


@pytest.mark.parametrize(("name", "codec"), [("a.wav", "pcm_s16le"), ("a.mp3", "mp3")])
def test_sound_alone_is_a_source(tmp_path, name, codec):
    with av.open(str(tmp_path / name), "w") as container:
        stream = container.add_stream(codec, 44_100, {"b": "64k"}, layout="stereo")
        frame = av.AudioFrame.from_ndarray(beep(8, 5, 6)[None], "flt", "mono")
        frame.sample_rate, frame.pts = 16_000, 0
        container.mux([*stream.encode(frame), *stream.encode()])
    source = open_source(tmp_path / name)
    assert (source.has_picture, source.has_sound) == (False, True)
    assert source.frames_at([1]) == list(source.pictures()) == []
    assert loud_span(source.sound(4, 8)) == pytest.approx((1, 2), abs=0.02)


def test_a_file_is_known_by_its_content(tmp_path):
    path = write_numbered(tmp_path / "a.mp4", 8)
    source = open_source(path)
    assert len(bytes.fromhex(source.id)) == 12
    assert open_source(shutil.copy(path, tmp_path / "moved.mp4")).id == source.id

    before, content = path.stat(), bytearray(path.read_bytes())
    content[len(content) * 2 // 3] ^= 1
    path.write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert open_source(path).id != source.id
    with pytest.raises(FootageGone, match="overwritten"):
        source.frames_at([1])
    path.unlink()
    with pytest.raises(FootageGone, match="gone"):
        source.frames_at([1])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no such file"),
        (b"", "empty"),
        (b"just some words\n" * 99, "not a video"),
        (b"\0\0\0\x10ftypisom\0\0\0\0\0\0\x10\0mdat" + bytes(500), "index"),
    ],
    ids=["missing", "empty", "text", "no index"],
)
def test_what_cannot_be_opened_names_the_cause(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        open_source(tmp_path / "a.mp4")


@pytest.mark.parametrize("name", ["list.mp4", "list.m3u8"])
def test_a_playlist_opens_no_other_file_or_address(tmp_path, name):
    write_numbered(tmp_path / "other.ts", 1)
    with socket.create_server(("127.0.0.1", 0)) as server:
        hls = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n"
        address = f"http://127.0.0.1:{server.getsockname()[1]}/other.ts"
        concat = "ffconcat version 1.0\nfile other.ts\n"
        for text in (concat, hls.format("other.ts"), hls.format(address)):
            (tmp_path / name).write_text(text)
            with pytest.raises(InputError, match="playlists"):
                open_source(tmp_path / name)
        assert not select.select([server], [], [], 0)[0]


def test_a_huge_picture_is_refused(tmp_path):
    (tmp_path / "a.y4m").write_bytes(b"YUV4MPEG2 W10000 H10000 F25:1 C420\nFRAME\n")
    with pytest.raises(InputError, match="10000x10000; the limit"):
        open_source(tmp_path / "a.y4m")


def test_wall_time_comes_from_metadata_the_name_or_the_caller(tmp_path):
    noon = datetime(2024, 5, 6, 12, tzinfo=UTC)
    path = write_numbered(tmp_path / "a.mp4", 3, metadata={"creation_time": noon.isoformat()})
    source = open_source(path)
    assert source.started == noon
    assert source.wall_time(2.5) == noon + timedelta(seconds=2.5)

    path = write_numbered(tmp_path / "b.mp4", 1)
    assert open_source(path).started is None
    (dated := open_source(path)).date(noon.timestamp())
    assert dated.started == noon
    named = open_source(path.rename(tmp_path / "cam_20240506_093000.mp4"))
    assert named.started == datetime(2024, 5, 6, 9, 30).astimezone()


def test_threads_share_a_source(tmp_path):
    source = open_source(write_numbered(tmp_path / "a.mp4", 9))
    with ThreadPoolExecutor(8) as pool:
        found = pool.map(lambda n: numbers(source, [n / 10])[0], range(0, 90, 3))
    assert list(found) == list(range(0, 90, 3))


@pytest.mark.parametrize("suffix", ["avi", "h264", "mp4", "ts"])
def test_seeking_is_exact_when_frames_lean_across_keyframes(tmp_path, suffix):
    options = {"x264-params": "open-gop=1:keyint=15:bframes=3:b-adapt=0:scenecut=0"}
    source = open_source(write_numbered(tmp_path / f"a.{suffix}", 9, options=options))
    assert [numbers(source, [n / 10])[0] for n in range(40, 90, 2)] == list(range(40, 90, 2))
