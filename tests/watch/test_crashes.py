"""Processes that die, run out of disk, or share a store."""

import os
import random
import signal
import time

import pytest

from support import forks
from support.stories import cycle, library, sentences, stored, story

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    """Long enough that Chroma saves its vector index on the way, which it does every 200."""
    path = tmp_path_factory.mktemp("film") / "film.mp4"
    return story(path, cycle(22), each=10, fps=1, sound=sentences(220, (3, 6), (100, 104)))


@pytest.fixture(scope="module")
def unbroken(film):
    return stored(library(home=film.parent / "home").watch(film))


def watching(film, home, **faults):
    began = forks.Event()
    process = forks.started(forks.watch, film, home, began, *faults.values())
    assert began.wait(120)
    return process


def test_after_twenty_kills_the_records_are_those_of_an_unbroken_watch(film, unbroken, tmp_path):
    chance, counts = random.Random(8), []
    revision = tmp_path / "home/sources" / library().open(film).source.id / "revision"

    def read():
        return revision.exists() and revision.read_text()

    for kill in range(20):
        before, process = read(), watching(film, tmp_path / "home")
        # The first few die while the store is being made, the rest in or soon after a commit.
        while kill > 3 and read() == before and process.is_alive():
            time.sleep(0.001)
        time.sleep(chance.uniform(0, 0.15))
        process.kill()
        process.join()
        assert process.exitcode in (0, -signal.SIGKILL)
        counts.append(process.exitcode)
    assert counts.count(-signal.SIGKILL) >= 15
    assert stored(library().watch(film)) == unbroken


def test_ctrl_c(film, unbroken, tmp_path):
    process = watching(film, tmp_path / "home", delay=0.6)
    time.sleep(1.0)
    os.kill(process.pid, signal.SIGINT)
    process.join(120)
    assert process.exitcode == 130
    assert stored(library().watch(film)) == unbroken


def test_a_full_disk_is_one_clear_error_and_loses_nothing(film, unbroken, tmp_path):
    for room in (20_000, 300_000, 700_000):
        process = watching(film, tmp_path / "home", delay=0, largest_file=room)
        process.join(60)
        assert process.exitcode == 3
    assert stored(library().watch(film)) == unbroken


def test_one_process_watches_while_two_others_ask(tmp_path):
    film, results = story("film.mp4", cycle(7)), forks.Queue()
    watcher = watching(film, tmp_path / "home", delay=0.3)
    askers = [forks.started(forks.ask, film, tmp_path / "home", name, results) for name in "ab"]
    found = [results.get(timeout=120) for _ in askers]
    for process in (watcher, *askers):
        process.join(60)
        assert process.exitcode == 0

    alone = library(home=tmp_path / "alone").watch(film)
    matches = [match.model_dump() for match in alone.search("square", limit=99)]
    for names, searched in found:
        assert [name for name in names if not name.startswith("dialogue")] == sorted(stored(alone))
        assert searched == matches
    together = stored(library().open(film))
    turns = [together.pop(name) for name in list(together) if name.startswith("dialogue")]
    assert (len(turns), together) == (10, stored(alone))
