"""Many sources and a shared memory. None of this needs Ray."""

import json
import os
import subprocess
import sys

import pytest

from backglance.errors import StoreError
from backglance.memory.memory import Memory
from backglance.memory.records import Watermark
from backglance.memory.store import Store
from backglance.settings import load_settings
from support.cli import ROOT, free_port, write_squares
from support.stories import entries, note

SECOND_MACHINE = """
from backglance.app import main
from backglance import api
from support.fakes import fake_models

models = fake_models()
api.Models = lambda settings: models
main(["list", "--json"])
main(["ask", "door.mp4", "What colour is the square?", "--json"])
asked = {request.schema for request in models.chat.model.requests}
assert "Plan" in asked and not asked & {"WindowObservation", "EpisodeSummary"}, asked
"""


def test_a_bad_source_does_not_stop_the_others(cli):
    write_squares("door.mp4")
    result = cli("watch", "missing.mp4", "door.mp4", "--json")
    missing, door = map(json.loads, result.out.splitlines())
    assert (result.code, door["duration"], door["error"]) == (1, 8, None)
    assert "missing.mp4" in missing["error"]


@pytest.mark.slow
def test_a_process_with_an_empty_home_asks_without_watching(cli, chroma_url, tmp_path):
    write_squares("door.mp4")
    assert cli("watch", "door.mp4", "--chroma-url", chroma_url, "--json").json["usage"]["images"]
    assert not list((tmp_path / "home").rglob("chroma*"))
    env = {"BACKGLANCE_HOME": str(tmp_path / "other"), "BACKGLANCE_CHROMA_URL": chroma_url}
    env |= {"PYTHONPATH": str(ROOT / "tests")}
    printed = subprocess.check_output([sys.executable, "-c", SECOND_MACHINE], env=os.environ | env)
    [card], answer = map(json.loads, printed.splitlines())
    assert (card["name"], answer["status"]) == ("door.mp4", "answered")
    assert answer["citations"]


@pytest.mark.slow
def test_a_second_writer_from_another_home_is_stopped(chroma_url, tmp_path):
    first, second = (
        Memory(Store(load_settings(home=tmp_path / home, chroma_url=chroma_url), "abc"), "n", "s")
        for home in ("first", "second")
    )
    with first.writing("notes") as one, second.writing("notes") as other:
        assert one and other
        first.commit(
            "notes", entries([note("observations", 1, text="first")]), Watermark(through=1)
        )
        with pytest.raises(StoreError, match="Another machine"):
            second.commit(
                "notes", entries([note("observations", 1, text="2nd")]), Watermark(through=1)
            )
        first.commit("notes", entries([note("observations", 2, text="next")]), Watermark(through=2))
    with second.writing("notes"):
        assert [record.text for record in second.view(9)["observations"]] == ["first", "next"]


def test_what_cannot_work_is_refused(cli, monkeypatch):
    shared = ["watch", "door.mp4", "--chroma-url", "http://127.0.0.1:1", "--ray"]
    assert "BACKGLANCE_CHROMA_URL" in cli("watch", "door.mp4", "--ray", "127.0.0.1:1").err
    monkeypatch.setattr("backglance.errors.find_spec", lambda name: None)
    assert "pip install -c constraints.txt -e '.[ray]'" in cli(*shared, "127.0.0.1:1").err
    monkeypatch.setattr("backglance.errors.find_spec", lambda name: True)
    assert "HOST:PORT" in cli(*shared, "local").err
    assert "Cannot reach Ray" in cli(*shared, f"127.0.0.1:{free_port()}").err


def test_the_commands_import_no_extra():
    code = (
        "import sys, backglance.watch.cluster, backglance.ui.cli.train;"
        "assert not {'ray', 'trl', 'peft', 'datasets', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
