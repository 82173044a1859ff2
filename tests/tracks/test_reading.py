"""Questions, search, recaps and alerts that read the tracks."""

from typing import get_args

import pytest

from backglance import InputError
from backglance.memory.records import Writer
from backglance.memory.tracks.matching import read_sought
from backglance.memory.zones import make_zone
from backglance.ui import STAGES
from backglance.watch.alerts.trigger import SMALL, Trigger
from support.cli import Cli
from support.fakes import colours_in
from support.server import ToolCall
from support.stories import replying, requests_of
from support.yard import yard_library

PORCH, ROAD = [(0.2, 0.6), (0.6, 1.0)], [(0, 0), (1, 0.35)]


@pytest.mark.parametrize(
    ("question", "text"),
    [
        ("When did the car arrive?", "The green car comes into view at 0:12."),
        ("when did the second person leave", "The person leaves at 0:32."),
        ("How long did the second visitor stay?", "About 12 seconds, from 0:20 to 0:32."),
        ("How many people came in?", "I count 3, at 0:03, 0:20 and 0:40."),
        ("how many people passed after 0:15", "I count 2, at 0:20 and 0:40."),
        ("Who arrived last?", "The person that comes into view at 0:40."),
        (
            "When is nobody there?",
            "There is none in view from 0:00 to 0:03, from 0:08 to 0:20, from 0:32 to 0:40 "
            "and from 0:45 to 0:50.",
        ),
        (
            "When is it busiest?",
            "The most in view at once is 3, from 0:26 to 0:32 and from 0:40 to 0:45.",
        ),
        (
            "Did the car come before the bag?",
            "Yes. The order is the green car at 0:12, then the bag at 0:26.",
        ),
        ("Did the car leave?", "No. It has been there since 0:12."),
        ("Is the car still there?", "Yes. It has been there since 0:12."),
        ("Was a person still there at 0:25?", "Yes. It was there from 0:20 to 0:32."),
        ("Is the first person still there?", "No. It left at 0:08."),
        ("How many people did not stop?", "I count 2, at 0:03 and 0:40."),
        ("When is the car not there?", "There is none in view from 0:00 to 0:12."),
        ("Was a bag left?", "Yes. The bag is put down at 0:26."),
        ("How long was the second person stopped?", "About 7 seconds, from 0:24 to 0:30."),
        ("Which way did the car move?", "From right to left. It can be seen from 0:12 to 0:50."),
        (
            "Which way did the last person go?",
            "From right to left. It can be seen from 0:40 to 0:45.",
        ),
        (
            "which came first, the bag or the car?",
            "The car. The order is the green car at 0:12, then the bag at 0:26.",
        ),
    ],
)
def test_tracks_answer(video, question, text):
    answer = video.ask(question, quick=True)
    assert (answer.text, answer.status) == (text, "answered")
    assert answer.citations and requests_of(video) == []


@pytest.mark.parametrize(
    ("question", "status"),
    [
        ("How many cars came into the corner?", "not_found"),
        ("Was there a car in the corner?", "unsure"),
        ("When did the green car leave?", "not_found"),
        ("When did the fifth person arrive?", "not_found"),
        ("When is the kitchen empty?", "unsure"),
        ("Did the car not stop?", "unsure"),
    ],
)
def test_what_tracks_do_not_show_is_not_answered_from_the_whole_picture(video, question, status):
    video.set_zone("corner", [(0, 0.9), (0.03, 1)])
    answer = video.ask(question, quick=True)
    assert answer.status == status and not answer.count


def test_a_thing_whose_coming_was_not_seen_is_not_denied(video):
    answer = video.ask("When did the car arrive?", since=30, quick=True)
    assert (answer.text, answer.status) == ("It is first seen at 0:30.", "unsure")


def test_a_count_keeps_to_the_masks(video):
    video.set_zone("all", [(0, 0), (1, 1)], ignore=True)
    answer = video.ask("How many people passed?", quick=True)
    assert answer.status == "unsure" and not answer.count


def test_things_that_were_both_there_already_have_no_order(video):
    answer = video.ask("which came first, the bag or the car?", since=30, quick=True)
    assert answer.status == "unsure"


def test_a_range_does_not_change_a_track(video):
    video.set_zone("porch", PORCH)
    assert video.tracks(35, label="car") == video.tracks(label="car")
    assert video.tracks(25, label="porch")[0] == video.tracks(label="person on the porch")[0]


@pytest.mark.parametrize(
    "condition", ["nobody is there", "no car is visible", "the car isn't there", "the car moves"]
)
def test_an_absence_or_an_action_is_left_to_the_model_as_written(condition):
    trigger = Trigger(condition, SMALL)
    assert (trigger.tracked, trigger.target) == (False, condition)


def test_an_arrival_is_a_moment_with_the_things_box(video):
    (cited,) = video.ask("When did the car arrive?", quick=True).citations
    assert 12 <= cited.start < cited.end < 15 and len(cited.boxes) == 1
    assert colours_in(video.frame(cited)) == ["green"]


def test_what_happened_is_the_things_events(video):
    lines = video.ask("what happened?", quick=True).text.splitlines()
    assert lines[:2] == [
        "0:03 A person comes into view and leaves.",
        "0:12 A green car comes into view and stops.",
    ]


def test_a_recap_is_the_events_with_pictures_and_covers_all_the_time(video):
    events = [event for chapter in video.recap() for event in chapter.events]
    parks = next(event for event in events if "green car" in event.text)
    assert parks.text.startswith("A green car comes into view") and 12 <= parks.start < 13
    assert colours_in(video.frame(parks.picture)) == ["green"] and parks.picture.boxes
    assert [event.start for event in events] == [0, *(event.end for event in events[:-1])]
    assert not any("square" in event.text for event in events)  # The small model's captions.


def test_search_finds_a_thing_by_its_crop_among_others(video):
    best = video.search("red", limit=20)
    assert any(hit.boxes and 40 <= hit.start <= 45 for hit in best[:8])


def test_a_zone_narrows_questions_and_a_place_without_one_is_not_dropped(video):
    question = "How many people came onto the porch?"
    unzoned = video.ask(question, quick=True)
    assert unzoned.status == "unsure" and "No zone is named “porch”" in unzoned.notes[0]
    video.set_zone("Porch", PORCH)
    zoned = video.ask(question, quick=True)
    assert (zoned.text, zoned.status) == ("I count 1, at 0:22.", "answered")


def test_a_mask_hides_what_is_in_it_until_it_is_removed(video):
    video.set_zone("road", ROAD, ignore=True)
    assert [round(track.start) for track in video.tracks(label="person")] == [20]
    assert not any(hit.start < 9 and hit.boxes for hit in video.search("red", limit=30))
    assert [alert.track for alert in video.alerts(["a person arrives"])] == [3]
    video.remove_zone("Road")
    assert len(video.tracks(label="person")) == 3


@pytest.mark.parametrize(
    "points", [[], [(0, 0)], [(0, 0), (0, 1)], [(0, 0), (2, 1)], [("a", 0), (1, 1)], [(0,), (1, 1)]]
)
def test_a_zone_that_is_no_area_is_refused(points):
    with pytest.raises(InputError, match="A zone needs"):
        make_zone("lawn", points, False)


@pytest.mark.parametrize(
    ("wordings", "times"),
    [
        (["a person arrives", "someone shows up", "tell me when anybody comes in"], [3, 20, 40]),
        (["a person leaves", "somebody walks away", "a visitor has gone"], [8, 32, 45]),
        (["a vehicle appears", "a car drives in"], [12]),
        (["a car stops", "a vehicle parks"], [15]),
        (["a bag is left behind", "luggage is abandoned"], [26]),
        (["a car leaves", "a dog appears"], []),
    ],
)
def test_an_event_fires_once_for_each_thing_however_it_is_worded(video, wordings, times):
    alerts = list(video.alerts(wordings))
    first, *others = ([a.time for a in alerts if a.condition == text] for text in wordings)
    assert first == pytest.approx(times, abs=2) and all(other == first for other in others)
    assert all(alert.track and alert.time <= alert.end for alert in alerts)


def test_an_alert_keeps_to_its_zone_and_says_when_it_has_none(video, caplog):
    condition = "a person enters the porch"
    assert len(list(video.alerts(["a person comes onto the porch"]))) == 3
    assert "No zone is named “porch”" in caplog.text and "porch" in video.fired()[0].note
    video.set_zone("porch", PORCH)
    (alert,) = video.alerts([condition])
    assert 22 <= alert.time <= 24 and not alert.note


@pytest.mark.slow
def test_a_live_source_is_tracked_and_fires(yard):
    video = yard_library(realtime=True).open(yard)
    (alert,) = video.alerts(["a person arrives"], until=7)
    assert alert.track == 1 and 3 <= alert.time <= 6


def test_a_large_model_is_shown_the_tracks_and_their_boxes(yard, video):
    call = ToolCall("track", {"start": 0, "end": 50, "name": "person"})
    reply = replying(tools=lambda request: call if len(request.messages) == 1 else None)
    asked = yard_library(reply, "capable").open(yard)
    asked.ask("Who came?", quick=True)
    planning, opening, second = requests_of(asked)
    assert '"green car": [12' in planning.text
    assert "#2 green car: comes into view at 12." in opening.text
    marked = second.images[len(opening.images) :]
    assert "3 tracks." in second.text and len(marked) == 3
    assert all((image[..., 2] < image[..., 1] / 2).any() for image in marked)  # Yellow lines.


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("a red van pulls up", (("car", "truck"), "red van", "stopped", "", "")),
        ("a woman in a red jacket leaves", (("person",), "woman in a red jacket", "left", "", "")),
        ("a parcel is left at the door", (("cardboard box",), "", "stopped", "door", "")),
        ("a person falls", (("person",), "", None, "", "falls")),
        ("a man drops a bag", (("person",), "man", None, "", "drops bag")),
        ("a person enters the garage", (("person",), "", "came", "garage", "")),
        ("a person is at the bus stop", (("person",), "", None, "bus stop", "")),
        ("a person in the driveway falls", (("person",), "", None, "driveway", "falls")),
        ("a man near the exit", (("person",), "man", None, "exit", "")),
        ("a person leaves the bag", (("person",), "", "left", "", "bag")),
        ("how many cars are parked", (("car", "truck"), "", None, "", "parked")),
        ("the gate opens", ((), "", None, "", "gate opens")),
    ],
)
def test_a_condition_is_read_into_its_parts(text, read):
    sought = read_sought(text, [])
    assert (sought.labels, sought.looks, sought.event, sought.place, sought.action) == read


def test_yes_or_no_negates_nothing():
    assert read_sought("is there a car, yes or no?", []) == read_sought("a car", [])


def test_each_stage_of_a_watch_has_a_name():
    assert STAGES.keys() == set(get_args(Writer)) - {"dialogue"}


def test_the_commands(yard, video, monkeypatch, capsys):
    cli = Cli(monkeypatch, capsys)
    assert (
        cli("zone", yard, "porch", "0.2,0.6", "0.6,1").out == "porch: 0.2,0.6 0.6,0.6 0.6,1 0.2,1\n"
    )
    (visit,) = cli("tracks", yard, "--label", "person on the porch", "--json").json
    assert {"id", "label", "start", "end", "direction", "events"} <= visit.keys()
    assert "green car" in cli("tracks", yard, "--from", "0:35", "--to", "0:39").out
    assert cli("zone", yard, "lawn", "0,0").code == cli("zone", yard, "lawn", "--remove").code == 2
    assert cli("zone", yard, "porch", "--remove", "--json").json == []
