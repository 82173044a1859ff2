import av
import numpy as np
import pytest

from backglance.errors import BackglanceError, InputError
from backglance.video.clip import export_clip
from backglance.video.source import FootageGone, Source, open_source
from support.videos import beep, number_in, numbered, write_numbered, write_video


@pytest.fixture
def source(tmp_path):
    return open_source(write_numbered(tmp_path / "a.mp4", 6, sound=beep(6, 3, 4)))


def test_a_clip_starts_exactly_and_plays_in_browsers(source, tmp_path):
    path = export_clip(source, 2.5, 4.5, tmp_path / "clip.mp4")
    clip = open_source(path)
    assert [number_in(picture.image()) for picture in clip.pictures()] == list(range(25, 45))
    assert clip.frames_at([0])[0].image[5, 5].tolist() == pytest.approx([255, 0, 0], abs=8)
    loud = np.flatnonzero(abs(clip.sound(0, 2)) > 0.15) / 16_000
    assert (loud[0], loud[-1]) == pytest.approx((0.5, 1.5), abs=0.02)
    with av.open(str(path)) as container:
        assert [stream.codec_context.name for stream in container.streams] == ["h264", "aac"]
        assert container.streams.video[0].codec_context.format.name == "yuv420p"
    assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")


def test_a_clip_spans_files_of_different_sizes_and_a_hole(tmp_path):
    write_numbered(tmp_path / "1.mp4", 2)
    write_numbered(tmp_path / "2.mp4", 1, first=20)
    write_video(tmp_path / "3.mp4", lambda time: numbered(77, 384, 224), 2, sound=beep(2, 0, 2))
    source = open_source(tmp_path)
    (tmp_path / "2.mp4").unlink()
    clip = open_source(export_clip(source, 1, 99, tmp_path / "clip.mp4"))
    assert clip.duration == pytest.approx(4, abs=0.15)
    assert [number_in(f.image) for f in clip.frames_at([0, 0.9, 1.5, 2])] == [10, 19, 0, 77]
    assert clip.sound(0, 1.9).std() < 0.01 < clip.sound(2.1, 3).std()
    with pytest.raises(FootageGone):
        export_clip(source, 2.1, 2.9, tmp_path / "hole.mp4")


def test_nothing_is_overwritten_unasked_and_never_the_footage(source, tmp_path):
    path = tmp_path / "clip.mp4"
    path.write_text("mine")
    with pytest.raises(InputError, match="exists"):
        export_clip(source, 0, 1, path)
    assert path.read_text() == "mine"
    assert open_source(export_clip(source, 0, 1, path, overwrite=True)).has_picture
    with pytest.raises(InputError, match="footage itself"):
        export_clip(source, 0, 1, tmp_path / "a.mp4", overwrite=True)


@pytest.mark.parametrize(("start", "end"), [(2, 2), (3, 1), (-1, 2), (60, 70)])
def test_an_empty_range_is_refused(source, tmp_path, start, end):
    with pytest.raises(InputError):
        export_clip(source, start, end, tmp_path / "clip.mp4")


def test_a_failure_leaves_no_file(source, tmp_path, monkeypatch):
    def fail(*args, **keywords):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Source, "sound_as", fail)
    with pytest.raises(BackglanceError, match="No space"):
        export_clip(source, 0, 3, tmp_path / "clip.mp4")
    assert [path.name for path in tmp_path.iterdir()] == ["a.mp4"]
