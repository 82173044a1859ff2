"""The store on disk: its format, its watermarks and who may read it."""

import json
import math
import tarfile
from pathlib import Path

import pytest

from backglance.errors import StoreError
from backglance.memory import store
from backglance.memory.memory import Memory
from backglance.memory.records import Watermark
from backglance.memory.store import Store
from backglance.settings import load_settings
from support.stories import entries, library, note, spans, stored, story, view_of

FORMAT_1 = Path(__file__).with_name("format-1.tar.xz")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_store_of_format_1_still_opens(tmp_path, monkeypatch):
    """It holds twelve seconds of squares, red and then green, with a sentence at 3 s."""
    with tarfile.open(FORMAT_1) as archive:
        archive.extractall(tmp_path / "home", filter="data")
    (card,) = library().sources()
    video = library().open(card.id)
    assert card.format == 1
    assert spans(view_of(video)["episodes"]) == [(0, 6), (6, 12)]
    assert view_of(video)["episodes"][1].text == "A green square."
    assert [(m.kind, m.start) for m in video.search("tone4", limit=1)] == [("speech", 3)]

    # Its collections become first volumes, and the format rises before anything else is written.
    monkeypatch.setattr(store, "VOLUME", 1)
    before, memory = stored(video), video._watched.memory
    with memory.writing("speech"):
        assert memory.store.card().format == 2
        for time in (20, 21):
            memory.commit("speech", entries([note("speech", time)]), memory.mark("speech"))
    next(memory.store.folder.glob("index-*")).unlink()
    after = stored(video)
    assert before.items() < after.items() and len(after) == len(before) + 2


@pytest.mark.parametrize(
    ("card", "settings", "message"),
    [
        ({"format": 3}, {}, "format 3.*Upgrade"),
        ({}, {"text_embedder": "other/model"}, "not other/model.*BACKGLANCE_TEXT_EMBEDDER"),
        ({}, {"image_embedder": "other/model"}, "BACKGLANCE_IMAGE_EMBEDDER"),
    ],
)
def test_a_store_that_would_be_misread_is_refused_and_left_whole(tmp_path, card, settings, message):
    film = story("film.mp4", ["red"], each=2)
    library().open(film).watch(quick=True)
    (path,) = tmp_path.glob("home/sources/*/card.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | card))
    before = contents(tmp_path / "home")
    with pytest.raises(StoreError, match=message):
        library(**settings).watch(film)
    assert contents(tmp_path / "home") == before


def test_only_the_owner_can_enter_a_store(tmp_path):
    library().watch(story("film.mp4", ["red"], each=2))
    (sources,) = (tmp_path / "home").iterdir()
    assert [path.stat().st_mode & 0o777 for path in (sources, *sources.iterdir())] == [0o700] * 2


def opened():
    return Memory(Store(load_settings(), "source"), "notes", "speech")


def texts(memory, layer="observations"):
    with memory.writing("dialogue"):  # Loads what is committed.
        return [record.text for record in memory.view(math.inf)[layer]]


def test_records_without_their_watermark_are_ignored_and_then_removed(monkeypatch):
    def die(*_, **__):
        raise SystemExit

    writer = opened()
    with writer.writing("notes"):
        writer.commit(
            "notes", entries([note("observations", 1, text="kept")]), Watermark(through=1)
        )
        with monkeypatch.context() as patch, pytest.raises(SystemExit):
            patch.setattr(Watermark, "model_dump_json", die)
            writer.commit(
                "notes", entries([note("observations", 2, text="torn")]), Watermark(through=2)
            )
    assert texts(opened()) == ["kept"]

    writer = opened()
    with writer.writing("notes"):
        writer.commit(
            "notes", entries([note("observations", 3, text="next")]), Watermark(through=3)
        )
    assert texts(opened()) == ["kept", "next"]


def test_a_track_has_one_writer():
    with opened().writing("notes") as first, opened().writing("notes") as second:
        assert (first, second) == (True, False)
        with pytest.raises(StoreError, match="being watched"):
            opened().store.delete()


def test_a_replaced_record_is_no_longer_found_by_its_old_words():
    memory = opened()
    for text in ("zebra", "horse"):
        memory.stage(entries([note("observations", 1, text=text)]))
    table = memory.view(1)["observations"]
    assert [table.holding(term).tolist() for term in ("zebra", "hors")] == [[False], [True]]


@pytest.mark.parametrize(
    ("method", "profile", "key"),
    [
        ("backglance", "capable", "d61cd834cb"),
        ("backglance", "small", "67fa67144f"),
        ("deltastreamer", "capable", "9ec9369ffe"),
        ("deltastreamer", "small", "778eba356a"),
        ("oasis", "capable", "586c407591"),
        ("oasis", "small", "7e5bf699a4"),
        ("eventmem", "capable", "43879d2e75"),
        ("eventmem", "small", "011055b199"),
        ("tapestry", "capable", "0a9cfee1b2"),
        ("tapestry", "small", "6660341f5c"),
    ],
)
def test_notes_are_filed_under_the_keys_of_format_1(method, profile, key):
    setup = library(profile=profile, method=method)._registry.setup
    assert setup.memory("any", "none")._keys["notes"] == key
