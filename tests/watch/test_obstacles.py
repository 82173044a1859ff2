"""One bad thing blocks nothing else."""

from pathlib import Path

import pytest

from backglance.errors import StoreError
from backglance.memory import catalog, chroma
from backglance.models.ocr import Line
from backglance.watch.glance import rereading
from support.cli import Cli, free_port
from support.fakes import Reader, colours_in
from support.stories import library, story, view_of


@pytest.fixture
def cli(monkeypatch, capsys):
    return Cli(monkeypatch, capsys)


def test_a_damaged_card_hides_no_other_and_can_be_forgotten(cli, caplog):
    films = [story(f"{colour}.mp4", [colour], 1) for colour in ("red", "blue")]
    bad, good = (library().open(film) for film in films)
    bad.transcript(), good.transcript()
    (card := Path("home/sources", bad.source.id, "card.json")).write_text("")
    assert [one["name"] for one in cli("list", "--json").json] == ["blue.mp4"]
    assert f"{card} is damaged" in caplog.text
    assert [cli("forget", film).code for film in reversed(films)] == [0, 0]
    assert list(Path("home/sources").iterdir()) == []


def test_search_needs_neither_the_model_server_nor_room_on_the_disk(cli, monkeypatch):
    def full(*_):
        raise StoreError("No space left on device.")

    story("door.mp4", ["red", "blue"], 2)
    cli("watch", "door.mp4")
    found = cli("search", "door.mp4", "blue square", "--json").json
    assert [match["kind"] for match in found] == ["frame"]
    down = ["--base-url", f"http://127.0.0.1:{free_port()}/v1"]
    assert cli("search", "door.mp4", "blue square", "--json", *down).json == found

    embedded, home = chroma.embedded, Path("home").absolute()
    monkeypatch.setattr(catalog, "write_file", full)
    monkeypatch.setattr(
        chroma, "embedded", lambda at: (full if home in at.parents else embedded)(at)
    )
    result = cli("search", Path("door.mp4").rename("hall.mp4"), "blue square", "--json")
    assert [(one["name"], one["time"]) for one in result.json] == [("hall.mp4", found[0]["time"])]
    assert "No space left" in result.err


def test_text_is_read_again_once_its_script_can_be(monkeypatch):
    def skim(self, image, *_):
        readable = colours_in(image) == ["blue"] and not rereading.missing()
        return [Line("Выход", (0, 0, 0.5, 0.1), 1)] * readable

    monkeypatch.setattr(Reader, "skim", skim)
    film, texts = story("sign.mp4", ["red", "blue", "red"], 2), []
    for missing in (["Cyrillic"], []):
        monkeypatch.setattr(rereading, "missing", missing.copy)
        video = library().open(film)
        video.watch(quick=True)
        texts.append([(text.start, text.text) for text in view_of(video)["screen_text"]])
    assert texts == [[], [(2, "Выход"), (4, "")]]
    monkeypatch.setattr(Reader, "skim", lambda *_: pytest.fail("It was read a third time."))
    library().open(film).watch(quick=True)
