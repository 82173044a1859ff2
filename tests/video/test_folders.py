from dataclasses import replace
from datetime import UTC, datetime

import pytest

from backglance.errors import InputError
from backglance.video import parts as parts_module
from backglance.video.parts import file_part
from backglance.video.source import FootageGone, Gap, Picture, Source, open_source
from support.videos import beep, number_in, write_numbered


@pytest.fixture
def folder(tmp_path):
    write_numbered(tmp_path / "clip2.mp4", 2)
    write_numbered(tmp_path / "clip10.MP4", 3, first=20, sound=beep(3, 1, 2))
    (tmp_path / "notes.txt").write_text("not footage")
    (tmp_path / "._clip2.mp4").write_text("left by a file manager")
    return tmp_path


def places(source):
    return [(part.path.name, round(part.start, 1)) for part in source.parts]


def test_a_folder_is_one_timeline(folder):
    source = open_source(folder)
    assert source.growing
    assert places(source) == [("clip2.mp4", 0), ("clip10.MP4", 2)]
    assert [(p.time, number_in(p.image())) for p in source.pictures()] == [
        (n / 10, n) for n in range(50)
    ]
    assert [number_in(f.image) for f in source.frames_at([4.2, 1.95, 2])] == [42, 19, 20]
    assert source.locate(3.5) == (folder / "clip10.MP4", 1.5)
    sound = source.sound(1, 5)
    assert abs(sound[:31_000]).max() < 0.05 < sound[33_000:47_000].std()


def test_recorded_order_beats_names(tmp_path):
    for name, hour in (("a.mp4", 15), ("b.mp4", 9)):
        metadata = {"creation_time": f"2024-05-06T{hour:02}:00:00Z"}
        write_numbered(tmp_path / name, 2, metadata=metadata)
    source = open_source(tmp_path)
    assert places(source) == [("b.mp4", 0), ("a.mp4", 2)]
    assert source.wall_time(3) == datetime(2024, 5, 6, 15, 0, 1, tzinfo=UTC)


def test_a_broken_file_is_named_and_joins_once_repaired(folder):
    (folder / "clip3.mp4").write_bytes(b"junk")
    source = open_source(folder)
    (gap,) = source.unreadable
    assert (gap.start, gap.end) == (2, 2)
    assert "clip3.mp4 cannot be opened" in gap.reason
    assert number_in(source.frames_at([2])[0].image) == 20

    write_numbered(folder / "clip3.mp4", 1, first=99)
    assert places(open_source(folder, source.parts))[1:] == [("clip3.mp4", 2), ("clip10.MP4", 3)]


def test_known_parts_keep_their_places(folder):
    before = open_source(folder)
    (folder / "clip2.mp4").unlink()
    (folder / "clip10.MP4").rename(folder / "renamed.mp4")
    write_numbered(folder / "clip11.mp4", 1, first=99)
    source = open_source(folder, before.parts)
    assert source.id == before.id
    assert places(source) == [("clip2.mp4", 0), ("renamed.mp4", 2), ("clip11.mp4", 5)]
    assert next(source.pictures()) == Gap(0, 2, "clip2.mp4 is gone")
    with pytest.raises(FootageGone):
        source.frames_at([1])


def test_a_reused_name_is_new_footage(folder):
    known = open_source(folder).parts
    write_numbered(folder / "clip2.mp4", 2, first=99)
    source = open_source(folder, known)
    assert places(source) == [("clip2.mp4", 0), ("clip10.MP4", 2), ("clip2.mp4", 5)]
    with pytest.raises(FootageGone, match="overwritten"):
        source.frames_at([1])


def test_unchanged_files_are_not_hashed_again(folder, monkeypatch):
    known = open_source(folder).parts
    monkeypatch.setattr(parts_module, "content_id", lambda path: pytest.fail(f"hashed {path}"))
    assert open_source(folder, known).parts == known


def test_holes_between_parts_are_gaps(folder):
    part = file_part(folder / "clip2.mp4")
    source = Source("id", "camera", "camera", [replace(part, start=3), replace(part, start=10)])
    items = list(source.pictures())
    assert [(i.start, i.end) for i in items if isinstance(i, Gap)] == [(0, 3), (5, 10)]
    assert [i.time for i in items if isinstance(i, Picture)][19:21] == [4.9, 10]
    for time in (1, 7):
        with pytest.raises(FootageGone, match="Nothing was recorded"):
            source.frames_at([time])


def test_a_folder_without_footage_is_refused(tmp_path):
    with pytest.raises(InputError, match="no video"):
        open_source(tmp_path)
    (tmp_path / "a.mp4").touch()
    with pytest.raises(InputError, match="empty"):
        open_source(tmp_path)
