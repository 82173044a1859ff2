"""What the glance keeps of the things that move."""

import tarfile

import pytest

from backglance import InputError
from support.cli import ROOT
from support.stories import requests_of, stored, view_of
from support.videos import write_video
from support.yard import draw, write_yard, yard_library


def story_of(track):
    return [(event.kind, round(event.time)) for event in track.events]


def test_each_thing_has_one_track_with_its_events(video):
    passer, car, waiter, bag, last = video.tracks()
    assert [one.label for one in video.tracks()] == ["person", "car", "person", "bag", "person"]
    assert (story_of(passer), passer.direction) == ([("came", 3), ("left", 8)], "right")
    assert (story_of(car), car.in_view, car.end) == ([("came", 12), ("stopped", 15)], True, 50)
    assert story_of(waiter) == [("came", 20), ("stopped", 24), ("moved_off", 31), ("left", 32)]
    assert (story_of(bag), bag.in_view) == ([("came", 26), ("stopped", 26)], True)
    assert (last.direction, last.in_view) == ("left", False)
    assert (car.name, last.returns is not None, passer.returns) == ("green car", True, None)
    assert requests_of(video) == []


def test_a_range_and_a_label_choose_among_them(video):
    assert [one.label for one in video.tracks(35, 39)] == ["car", "bag"]
    assert [round(one.start) for one in video.tracks(label="people")] == [3, 20, 40]
    with pytest.raises(InputError, match="Choose from person"):
        video.tracks(label="giraffe")
    with pytest.raises(InputError, match="'lawn' is neither a zone"):
        video.tracks(label="a person on the lawn")


def test_watching_in_steps_stores_and_shows_what_one_go_does(yard, video, tmp_path):
    for until in (4.5, 13, 25, 31.2, 33, None):
        stepped = yard_library(home=tmp_path / "steps").open(yard)
        stepped.watch(until, quick=True)
        assert stepped.tracks(end=until) == video.tracks(end=until)
    assert stored(stepped) == stored(video)
    assert story_of(video.tracks(end=16)[1]) == [("came", 12)]  # It has yet to stay for long.


def test_a_still_picture_costs_no_look():
    opened = yard_library()
    video = opened.open(write_yard("still.mp4", 120, plot=[("green", 0.4, [(0, 0.5), (120, 0.5)])]))
    assert video.tracks() == [] and opened.models.detector.looks == 0


def test_a_car_that_was_there_already_moves_off_and_never_came():
    plot = [("green", 0.4, [(0, 0.5), (14, 0.5), (17, 1.0)]), ("red", 0.1, [(2, -0.1), (8, 1.0)])]
    (car,) = yard_library().open(write_yard("a.mp4", 22, plot=plot)).tracks(label="car")
    assert [kind for kind, _ in story_of(car)] == ["moved_off", "left"]


def test_a_moving_camera_is_not_tracked_and_says_so():
    video = yard_library().open(write_yard("pan.mp4", 10, pan=30))
    assert video.tracks() == []
    (span,) = video.untracked()
    assert span.start <= 3 and span.end == 10
    assert video.search("a red square")
    assert "camera moves" in video.ask("how many red squares came", quick=True).notes[0]


def test_a_change_of_exposure_is_no_cut():
    def brightening(time):
        return draw(time).clip(0, 235) + 20 * (time >= 5.5)

    video = yard_library().open(write_video("a.mp4", brightening, 12, fps=6))
    assert len(video.tracks(label="person")) == 1 and not video.untracked()


def test_a_store_of_format_1_gains_tracks_and_repeats_nothing(tmp_path):
    with tarfile.open(ROOT / "tests/tracks/yard-format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    opened = yard_library(profile="capable")
    video = opened.open("yard.mp4")
    before = stored(video)
    assert {"frames", "observations", "episodes"} <= {one.layer for one, _ in before.values()}
    embedded, embed = [], opened.models.image_embedder.images
    opened.models.image_embedder.images = lambda images: embedded.extend(images) or embed(images)

    assert video.watch().usage.model_calls == 0
    assert [one.label for one in video.tracks()] == ["person"]
    assert before.items() <= stored(video).items()
    assert len(embedded) == len(view_of(video)["crops"])


def test_a_small_thing_that_moves_on_the_spot_is_not_taken_for_a_clock():
    def fidgeting(time):
        image = draw(0, plot=[]).repeat(3, axis=0).repeat(3, axis=1)
        left = 380 + 6 * (int(time) % 2)
        image[200:224, left : left + 24] = (220, 30, 30)
        return image

    video = yard_library().open(write_video("spot.mp4", fidgeting, 30, fps=2))
    video.watch(quick=True)
    assert len(view_of(video)["frames"]) == 30
