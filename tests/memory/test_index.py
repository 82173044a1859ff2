"""The shared index, and work that must not grow with a memory's size."""

import math
import os
import shutil
import sqlite3
import tracemalloc
from contextlib import closing

import numpy as np
import pytest

from backglance.errors import StoreError
from backglance.memory import chroma, store
from backglance.memory.catalog import SourceInfo
from backglance.memory.index import Index
from backglance.memory.memory import Memory
from backglance.memory.records import Entry, Span, Watermark
from backglance.memory.store import Store
from backglance.memory.view import View
from backglance.settings import load_settings
from support.stories import entries, library, note, story, view_over


def opened():
    memory = Memory(Store(load_settings(), "source"), "notes", "speech")
    if not memory.store.card():
        named = dict.fromkeys(
            ["id", "name", "location", "image_embedder", "text_embedder"], "source"
        )
        memory.store.save_card(SourceInfo(**named))
    memory.refresh()
    return memory


def noted(times, text="seen"):
    return entries([note("observations", time, text=text) for time in times])


def write(memory, times, text="seen"):
    memory.commit("notes", noted(times, text), Watermark(through=max(times)))


def texts(memory):
    return [record.text for record in memory.view(math.inf)["observations"]]


def index_file(memory):
    (path,) = memory.store.folder.glob("index-*")
    return path


def test_a_commit_touches_one_volume_and_a_reader_none(monkeypatch):
    monkeypatch.setattr(store, "VOLUME", 10)
    memory, sizes, wiped, collection = opened(), [], [], chroma.collection
    for first in range(0, 65, 5):
        write(memory, range(first, first + 5))
    with closing(sqlite3.connect(memory.store.folder / "chroma/chroma.sqlite3")) as db:
        unsynced = db.execute("select count(*) from embeddings_queue where id != 'notes-notes'")
        assert unsynced.fetchone()[0] <= 5 + 6  # The open volume's, and one for each that is full.

    def counting(client, name):
        sizes.append((found := collection(client, name)).count())
        return found

    for path in memory.store.folder.glob("chroma/*/data_level0.bin"):
        os.utime(path, (0, 0))
    monkeypatch.setattr(chroma, "collection", counting)
    monkeypatch.setattr(chroma, "_wipe_unused_slots", wiped.append)
    write(opened(), [65])
    assert max(sizes) == 6 and len(wiped) <= 2
    monkeypatch.setattr(chroma, "embedded", lambda _: pytest.fail("Chroma was opened."))
    memory.refresh()
    assert len(texts(memory)) == len(texts(opened())) == 66


def test_a_scan_is_exact_and_holds_neither_vectors_nor_records(monkeypatch):
    vectors = np.random.default_rng(0).random((3000, 768), np.float32)
    times, index = np.random.default_rng(0).permutation(len(vectors)).tolist(), Index()
    index.add({"frames": [Entry(note("frames", t, text=""), vectors[t]) for t in times]})
    monkeypatch.setattr(Index, "record", lambda *_: pytest.fail("A record was read."))
    tracemalloc.start()
    frames = View(index, {"frames": "frames"}, 1999)["frames"]
    fits, peak = frames.similarity(vectors[0]), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < vectors.nbytes / 4
    assert fits.tolist() == np.vecdot(vectors[:2000], vectors[0]).tolist()
    assert (frames.vectors([1500, 3, 1500]) == vectors[[1500, 3, 1500]]).all()
    assert frames.vectors([]).shape == (0, 768)


def test_a_span_finds_long_records_that_began_before_it_and_unsaved_ones():
    records = [note("speech", *span) for span in [(0, 9), (1, 2), (5, 5), (6, 7), (8, 9)]]
    speech = view_over(records, 9).including(entries([note("speech", 3, 6)]))["speech"]
    found = [speech.within(Span(*span)).tolist() for span in [(5, 5), (2, 2.5), (7, 8), (10, 11)]]
    assert found == [[0, 2, 5], [0], [0, 4], []]


def test_what_is_staged_is_seen_by_no_other_and_replaces_nothing():
    memory = opened()
    write(memory, [1], "kept")
    memory.stage(noted([1, 2, 3], "staged"))
    assert (texts(memory), texts(opened())) == (["kept", "staged", "staged"], ["kept"])
    write(opened(), [3], "next")
    assert texts(opened()) == ["kept", "next"]


@pytest.mark.parametrize("fate", ["deleted", "damaged", "behind"])
def test_the_index_is_built_again_from_chroma(monkeypatch, fate):
    monkeypatch.setattr(store, "VOLUME", 2)
    memory = opened()
    write(memory, [1, 2], "")
    path, early = index_file(memory), index_file(memory).read_bytes()
    write(memory, [3, 4])
    memory.fill("notes", noted([1], "filled"))  # Its blank stays in the first volume.
    path.write_bytes(early if fate == "behind" else b"not a database" * 99)
    if fate == "deleted":
        path.unlink()
    for _ in range(2):
        assert texts(opened()) == ["filled", "", "seen", "seen"]
    assert Index(index_file(memory)).state().revision == memory.store.revision()


def test_a_batch_that_missed_the_index_counts_and_one_that_chroma_lost_does_not(monkeypatch):
    def full(*_):
        raise StoreError("No space left on device.")

    memory = opened()
    write(memory, [1])
    backup = shutil.copytree(memory.store.folder / "chroma", "backup")
    with monkeypatch.context() as patch, pytest.raises(StoreError):
        patch.setattr(Index, "add", full)
        write(memory, [2])
    assert len(texts(opened())) == 2
    shutil.rmtree(memory.store.folder / "chroma")
    shutil.move(backup, memory.store.folder / "chroma")
    with memory.writing("notes"):
        assert (len(texts(memory)), memory.mark("notes").through) == (1, 1)


def test_forgetting_takes_the_index_and_an_open_memory_follows_a_new_watch(tmp_path):
    film = story("film.mp4", ["red"], each=2)
    memory = library().watch(film)._watched.memory
    old = index_file(memory)
    assert b"red square" in old.read_bytes()
    library().forget(film)
    assert [path for path in (tmp_path / "home").rglob("*") if path.is_file()] == []
    library().open(film).watch(quick=True)
    memory.refresh()
    assert (texts(memory), index_file(memory) == old) == ([], False)
