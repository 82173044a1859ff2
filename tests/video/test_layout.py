"""Times of day and cameras from tags and names, and the clock that they give a folder."""

from datetime import datetime
from pathlib import Path

import pytest

from backglance.video.layout import laid_out
from backglance.video.names import camera_of, date_of
from backglance.video.parts import Part

NOON = "2025-07-01T10:00:00Z"  # In Berlin.

TIME_ZONE = "CET-1CEST,M3.5.0,M10.5.0/3"  # Berlin's.

pytestmark = pytest.mark.usefixtures("time_zone")


def dated(name, tag=None, seconds=60):
    return date_of(Path("/footage", name), {"creation_time": tag} if tag else {}, seconds)


def clock_of(posix):
    return posix and f"{datetime.fromtimestamp(posix):%d %H:%M:%S}"


@pytest.mark.parametrize(
    ("name", "tag", "began", "doubted"),
    [
        ("a.mp4", NOON, "01 12:00:00", False),
        ("VID_20250701_115900.mp4", NOON, "01 11:59:00", False),
        ("VID_20250701_100000.mp4", NOON, "01 10:00:00", True),
        ("door_20250603_080000.mp4", NOON, "03 08:00:00", True),
        ("PXL_20250701_100000123.mp4", NOON, "01 12:00:00", False),
        ("GMT20250701-100000_Recording.m4a", None, "01 12:00:00", False),
        ("Screen Recording 2025-07-01 at 2.03.50 PM.mov", None, "01 14:03:50", False),
        ("2025-07-01_09-30.mp4", None, "01 09:30:00", False),
        ("yard-1751364000.mp4", None, "01 12:00:00", False),
        ("2025-07-01/08/cam2/15.40.mp4", None, "01 08:15:40", False),
        ("gate/2025/07/01/081540.mp4", None, "01 08:15:40", False),
        ("2025Y07M01D08H/15M40S.mp4", None, "01 08:15:40", False),
        ("2025-07-01/000012.mp4", None, None, False),
        ("2025-07-01/clip3.mp4", None, None, False),
        ("20250701_0012.mp4", None, None, False),
        ("20250701_000001.mp4", None, "01 00:00:01", True),
        ("20250701_000000.mp4", None, "01 00:00:00", False),
        ("2025-07-01/HERO9/GX010023.MP4", NOON, "01 12:00:00", False),
        ("2025-07-01_1920x1080.mp4", None, None, False),
        ("20250701_ch01_093000.mp4", None, "01 09:30:00", False),
        ("2025-07-01_ep1-02.mp4", None, None, False),
    ],
)
def test_a_files_time_of_day(name, tag, began, doubted):
    date = dated(name, tag)
    assert (clock_of(date.time), bool(date.doubt)) == (began, doubted)


def layout(*files):
    """Each file is a name, its length and perhaps its tag."""
    parts = []
    for name, seconds, *tag in files:
        facts = {"name": name, "camera": camera_of(name), "has_picture": "m4a" not in name}
        date = dated(name, *tag, seconds=seconds)
        parts.append(Part(name, Path(name), 0.0, seconds, date=date, **facts))
    placed = {part.name: part for part in laid_out(parts)}
    return [placed[name] for name, *_ in files]


@pytest.mark.parametrize(
    ("names", "starts", "cameras"),
    [
        ("2025_0701_080000_001F 2025_0701_080000_002R 2025_0701_080100_003F", [0, 0, 60], "F R F"),
        ("ch1_20250701080000 ch2_20250701080030 ch1_20250701090000", [0, 30, 90], "ch1 ch2 ch1"),
        ("20250701080000_cam1 20250701080000_cam2", [0, 0], "cam1 cam2"),
        ("2025-07-01/08/gate/00.00 2025-07-01/08/yard/00.10", [0, 10], "gate yard"),
        ("front/001 front/002 rear/001 rear/002", [0, 60, 0, 60], "front front rear rear"),
        ("a_20250701080000 a_20250701080059", [0, 60], "a a"),
        ("clip1 clip2", [0, 60], "clip clip"),
        ("2025-07-01/GX010023 2025-07-01/GX010024", [0, 60], "GoPro GoPro"),
        ("20250701_ch1_093000 20250701_ch2_093000", [0, 0], "ch1 ch2"),
    ],
)
def test_cameras_share_their_time(names, starts, cameras):
    parts = layout(*((f"{name}.mp4", 60) for name in names.split()))
    assert [(p.start, p.camera) for p in parts] == list(zip(starts, cameras.split(), strict=True))


@pytest.mark.parametrize(
    "names", [("weekly_1280x720.mp4", "weekly.m4a"), ("zoom_0.mp4", "audio_only.m4a")]
)
def test_a_meetings_sound_file_lies_beside_its_video(names):
    parts = layout((names[0], 900), (names[1], 900.1), ("zz.m4a", 300))
    assert [part.start for part in parts] == [0, 0, 900.1]


@pytest.mark.parametrize(
    "names", ["GX010007 GX020007 GX030007 GX010008", "GOPR0007 GP010007 GP020007 GOPR0008"]
)
def test_chapters_that_share_a_tag_follow_each_other(names):
    tags = [NOON] * 3 + ["2025-07-01T11:00:00Z"]
    parts = layout(*((f"{n}.MP4", 60, tag) for n, tag in zip(names.split(), tags, strict=True)))
    assert [(part.start, clock_of(part.recorded)[3:]) for part in parts] == [
        (0, "12:00:00"),
        (60, "12:01:00"),
        (120, "12:02:00"),
        (180, "13:00:00"),
    ]
    untagged = layout(*((f"{name}.MP4", 60) for name in names.split()))
    assert [part.start for part in untagged] == [0, 60, 120, 180]


@pytest.mark.parametrize(
    ("names", "second"),
    [("lesson1 lesson2", (600, True)), ("intro outro", (600, True)), ("front rear", (40, False))],
)
def test_tags_that_overlap_make_no_cameras_of_files_converted_together(names, second):
    one, other = (f"{name}.mp4" for name in names.split())
    _, part = layout((one, 600, NOON), (other, 600, "2025-07-01T10:00:40Z"))
    assert (part.start, bool(part.date.doubt)) == second


@pytest.mark.parametrize(
    ("numbers", "seconds", "dated"),
    [((1, 2, 60, 100), 60, False), ((1, 101, 201), 60, True), ((1, 2, 3), 1, True)],
)
def test_a_counter_after_a_date_is_no_time_of_day(numbers, seconds, dated):
    parts = layout(*((f"20250701_{number:06}.mp4", seconds) for number in numbers))
    assert [part.start for part in parts] == [seconds * n for n in range(len(numbers))]
    assert {part.recorded is not None for part in parts} == {dated}
