"""Searching, asking and exporting across sources."""

import asyncio
import csv
import json
import shutil
import sys
from pathlib import Path

import opentimelineio as otio
import pytest
from mcp import Client
from PIL import Image

from backglance.api import Video, search
from backglance.errors import InputError, StoreError
from backglance.ui.mcp_server import build_server
from backglance.video.source import open_source
from backglance.watch.registry import SourceRegistry
from support.cli import Cli, write_squares
from support.fakes import colours_in, scene
from support.stories import library, story
from support.web import serving

FORMULA = '=HYPERLINK("x") parcel'


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    root = tmp_path_factory.mktemp("library")
    (root / "cam").mkdir()
    story(root / "cam/20260301_100000.mp4", ["red", "blue"], 3)
    story(root / "cam/20260301_110000.mp4", ["blue", "green"], 3)
    write_squares(root / "door.mp4", "yellow", "red", said=FORMULA)
    for name in ("cam", "door.mp4"):
        library(home=root / "home").watch(root / name)
    return root / "home"


@pytest.fixture
def cli(home, monkeypatch, capsys):
    monkeypatch.setenv("BACKGLANCE_HOME", str(home))
    return Cli(monkeypatch, capsys)


def places(matches):
    return sorted(
        (Path(one["file"]).name, one["offset"], one["start"], one["end"]) for one in matches
    )


def test_a_match_is_a_stretch_within_one_file_that_can_be_cut_as_it_is(cli):
    found = cli("search", "--all", "blue", "--kind", "frame", "--json", "--export", "clips").json
    assert places(found) == [("20260301_100000.mp4", 3, 3, 6), ("20260301_110000.mp4", 0, 6, 9)]
    clip, _ = map(open_source, sorted(Path("clips").iterdir()))
    assert clip.duration == pytest.approx(3, abs=0.1)
    assert [colours_in(one.image) for one in clip.frames_at([0, 2.9])] == [["blue"]] * 2
    red = cli("search", "--all", "red", "--kind", "frame", "--json").json
    assert places(red) == [("20260301_100000.mp4", 0, 0, 3), ("door.mp4", 4, 4, 8)]


def test_a_match_sees_nothing_later_and_is_never_empty(home):
    video = library(home=home).open(home.parent / "door.mp4")
    [match] = video.search("red", at=4, kinds=["frame"])
    assert (match.start, match.end, match.time) == (3, 4, 4)
    assert video.search("yellow", since=5, kinds=["frame"]) == []


def test_search_by_a_picture(cli, home):
    Image.fromarray(scene("green")).save("ref.png")
    for words in (["--all", "--like", "ref.png"], [home.parent / "cam", "ref.png"]):
        assert places(cli("search", *words, "--json").json) == [("20260301_110000.mp4", 3, 9, 12)]
    Path("bad.png").write_text("no")
    assert "not a picture" in cli("search", "--all", "--like", "bad.png").err
    assert "no track 7" in cli("search", "--all", "--like", f"{home.parent}/door.mp4#7").err
    assert cli("search", "--all", "red", "--like", "ref.png").code == 2


def test_words_are_found_in_a_source_whose_pictures_get_no_close_look(cli, monkeypatch):
    monkeypatch.setattr(search, "CHECKED", 0)
    words = ["--kind", "speech", "--export", "a.csv", "--export", "a.csv", "--export", "a.otio"]
    assert "door.mp4  0:01-0:03" in cli("search", "--all", "parcel", *words).out
    with Path("a_2.csv").open(encoding="utf-8-sig", newline="") as file:
        [row] = csv.DictReader(file)
    assert (row["name"], row["text"], row["start"]) == ("door.mp4", f"'{FORMULA}", "1.0")
    [clip] = otio.adapters.read_from_file("a.otio").video_tracks()[0]
    assert clip.media_reference.target_url.endswith("/door.mp4")
    cut = clip.source_range
    assert (cut.start_time.to_seconds(), cut.duration.to_seconds()) == (1, 2)


def test_a_timeline_without_its_extra_names_it_and_leaves_no_file(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "opentimelineio", None)
    refused = cli("search", "--all", "parcel", "--export", "a.otio")
    assert refused.code == 2 and "[timeline]" in refused.err and not Path("a.otio").exists()


def test_which_camera_saw_it(cli):
    found = cli("ask", "--all", "Which camera saw the green square?", "--limit", 1, "--json").json
    [answer] = found["answers"]
    assert (found["question"], answer["name"]) == ("Is there a green square?", "cam")
    assert answer["citations"][0]["start"] >= 9 and "1 likeliest of 2" in found["notes"][0]
    assert "backglance away" in cli("ask", "--all", "What happened while I was away?").err


def test_what_happened_while_away(cli):
    digest = cli("away", "2026-03-01 10:30", "--json").json
    [cam] = digest["sources"]
    assert (cam["start"], cam["events"][0]["start"], cam["events"][-1]["end"]) == (6, 6, 12)
    assert digest["notes"] == ["door.mp4 has no date, so it is left out."]
    later = cli("away", "2026-03-02").out
    assert "Nothing that has been watched" in later and "cam has gained" in later
    assert cli("away", "gibberish").code == 2


def test_flags_may_come_between_a_source_and_its_words(cli, home):
    assert cli("search", home.parent / "door.mp4", "--json", "parcel").json[0]["start"] == 1
    assert [cli("search", *words).code for words in ([], ["--all"], ["--all", "a", "b"])] == [2] * 3


def test_a_copy_does_not_take_over_its_original_but_a_moved_file_does():
    own = library()
    own.watch(story("first.mp4", ["red"], 2))
    own.watch(shutil.copy("first.mp4", "copy.mp4"))
    assert [one.name for one in own.search("red", kinds=["frame"])] == ["first.mp4"]
    Path("first.mp4").unlink()
    own.watch("copy.mp4")
    assert [one.name for one in own.search("red", kinds=["frame"])] == ["copy.mp4"]
    own.forget("copy.mp4")
    assert own.search("red") == []
    with pytest.raises(InputError, match="no source"):
        own.search("red", sources=["other"])


def test_what_was_not_looked_at_is_named_and_gives_no_firm_no(monkeypatch):
    own = library(start="2026-03-01 10:00")
    own.watch(story("half.mp4", ["red", "green"], 4), until=3)
    own.watch(story("broken.mp4", ["blue"], 1))
    remembered, ask = SourceRegistry.remembered, Video.ask

    def failing(registry, card):
        if card.name == "broken.mp4":
            raise StoreError("It is damaged.")
        return remembered(registry, card)

    def none(*args, **more):
        return ask(*args, **more).model_copy(update={"status": "not_found"})

    monkeypatch.setattr(SourceRegistry, "remembered", failing)
    monkeypatch.setattr(Video, "ask", none)
    found = own.ask("Which camera saw the green square?")
    notes = ["Left out broken.mp4: It is damaged.", "half.mp4 is watched only up to 0:03."]
    assert (found.notes, own.away("2026-03-01 10:30").notes) == (notes, notes)
    assert [one.status for one in found.answers] == ["unsure"]


def test_a_search_over_http_or_mcp_names_what_it_left_out():
    own = library()
    own.watch(story("hälf.mp4", ["red", "green"], 4), until=3)
    note = "hälf.mp4 is watched only up to 0:03."
    with serving(own) as site:
        found = site.get("/api/library/search?text=red")
    assert found.json() and json.loads(found.headers["Backglance-Notes"]) == [note]

    async def search_all():
        async with Client(build_server(own)) as client:
            return await client.call_tool("search", {"text": "red"})

    result = asyncio.run(search_all())
    assert (result.structured_content["result"], result.content[-1].text) == (found.json(), note)
