"""The HTTP API, over real HTTP."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from backglance.api import Video
from backglance.errors import ModelUnavailableError
from backglance.ui.web import footage
from backglance.video.source import open_source
from support.fakes import colours_in, describe
from support.stories import library, replying, story
from support.videos import number_in, write_numbered
from support.web import serving

QUESTION = {"question": "What does the blue square look like?"}


@pytest.fixture
def site():
    with serving(library()) as site:
        yield site


@pytest.fixture
def squares(tmp_path):
    return story(tmp_path / "squares.mp4", ["red", "blue"])


def picture(response):
    return cv2.imdecode(np.frombuffer(response.content, np.uint8), cv2.IMREAD_COLOR_RGB)


def test_a_source_from_adding_to_forgetting(site, squares):
    source = site.add(squares)
    [listed] = site.get("/api/sources").json()
    assert (listed["name"], listed["duration"]) == ("squares.mp4", 12)

    assert site.get(f"{source}/search?text=blue").json()[0]["start"] >= 6
    assert "blue" not in site.post(f"{source}/ask", json=QUESTION | {"at": "0:04"}).json()["text"]
    assert site.get(f"{source}/recap").json() == site.get(f"{source}/timeline").json()["chapters"]
    assert colours_in(picture(site.get(f"{source}/frame?time=7"))) == ["blue"]
    assert colours_in(picture(site.get(f"{source}/frame?time=7&right=0.3"))) == []
    part = site.get(f"{source}/file", headers={"Range": "bytes=10-19"})
    assert (part.status_code, part.content) == (206, squares.read_bytes()[10:20])

    assert site.delete(source).status_code == 204
    assert site.get("/api/sources").json() == []
    assert site.get(f"{source}/frame?time=7").status_code == 404
    assert squares.exists()


def test_steps_arrive_before_the_answer_exists(squares):
    heard = threading.Event()
    model = replying(Verdict=lambda _: None if heard.wait(30) else "too late")
    with serving(library(model)) as site:
        lines = []
        with site.stream("POST", f"{site.add(squares)}/ask/stream", json=QUESTION) as reply:
            for line in reply.iter_lines():
                lines.append(json.loads(line))
                heard.set()
    assert [line["step"] for line in lines[:-1]] == lines[-1]["answer"]["trace"]
    assert lines[-1]["answer"]["status"] == "answered"


def test_eight_people_asking_at_once_all_get_their_own_answers(squares):
    together = threading.Barrier(8, timeout=30)

    def plan(_):
        together.wait()

    with serving(library(replying(Plan=plan))) as site, ThreadPoolExecutor(8) as pool:
        path = f"{site.add(squares)}/ask/stream"
        times = range(3, 11)
        replies = pool.map(lambda at: site.post(path, json=QUESTION | {"at": at}), times)
        answers = [json.loads(reply.text.splitlines()[-1])["answer"] for reply in replies]
    assert not together.broken
    assert [(one["at"], one["status"]) for one in answers] == [(at, "answered") for at in times]


def test_a_watch_that_failed_says_why_and_can_be_resumed(squares):
    down = True

    def model(request):
        if down:
            raise ModelUnavailableError("The model server is down.")
        return describe(request)

    with serving(library(model)) as site:
        source = site.add(squares, state="failed")
        assert "server is down" in site.get(source).json()["error"]
        assert "server is down" in site.post(f"{source}/ask/stream", json=QUESTION).text
        down = False
        site.post(f"{source}/watch")
        site.until(source, lambda listing: listing["state"] == "ready")


def test_looking_at_a_half_watched_source_watches_no_more(squares):
    half = library()
    id = half.watch(squares, until=5).source.id
    with serving(half) as site:
        assert site.get(f"/api/sources/{id}/timeline").json()["chapters"][-1]["end"] == 5
        listing = site.get(f"/api/sources/{id}").json()
    assert (listing["state"], listing["watched"]) == ("paused", 5)


def test_a_source_that_was_only_glanced_at_can_be_resumed(squares):
    glanced = library()
    video = glanced.open(squares)
    video.watch(quick=True)
    source = f"/api/sources/{video.source.id}"
    with serving(glanced) as site:
        assert site.get(source).json()["state"] == "paused"
        site.post(f"{source}/watch")
        site.until(source, lambda listing: listing["state"] == "ready")


def test_polling_computes_nothing_twice(site, squares, monkeypatch):
    source, calls = site.add(squares), []

    def counted(name, real):
        return lambda *args, **more: calls.append(name) or real(*args, **more)

    for name in ("recap", "frame", "clip"):
        monkeypatch.setattr(Video, name, counted(name, getattr(Video, name)))
    for path in ("", "/timeline", "/frame?time=3", "/pieces/0") * 3:
        assert site.get(source + path).status_code == 200
    assert calls == ["recap", "frame", "clip"]


def test_a_piece_of_a_folder_spans_its_files(site, tmp_path):
    (folder := tmp_path / "dashcam").mkdir()
    write_numbered(folder / "1.ts", 10, fps=2)
    write_numbered(folder / "2.avi", 10, fps=2, first=20)
    source = site.add(folder)
    assert not site.get(f"{source}/playback").json()["direct"]
    assert site.get(f"{source}/file").status_code == 400
    (tmp_path / "piece.mp4").write_bytes(site.get(f"{source}/pieces/1").content)
    frames = open_source(tmp_path / "piece.mp4").frames_at([0.2, 4.2])
    assert [number_in(frame.image) for frame in frames] == [16, 24]
    assert site.get(f"{source}/pieces/3").status_code == 400


@pytest.mark.parametrize(
    ("name", "more", "expected"),
    [
        ("plain.mp4", {}, "video/mp4"),
        ("stream.ts", {}, None),
        ("old.avi", {}, None),
        ("late.mkv", {"skip": lambda time: time < 1}, None),
        (
            "444.mp4",
            {"prepare": lambda stream: setattr(stream.codec_context, "pix_fmt", "yuv444p")},
            None,
        ),
    ],
)
def test_only_what_browsers_play_on_our_clock_is_played_directly(name, more, expected):
    assert footage.media_type(open_source(write_numbered(name, 2, **more))) == expected


def test_the_schema_describes_the_api_and_no_page_loads_from_the_internet(site):
    assert "/api/sources/{id}/ask" in site.get("/api/openapi.json").json()["paths"]
    assert {site.get(path).status_code for path in ("/docs", "/redoc")} == {404}


def test_an_upload_is_kept_once_and_a_refused_one_leaves_nothing(squares, tmp_path):
    def upload(content, name="Café.mp4"):
        return site.post("/api/library/uploads", params={"name": name}, content=content)

    film, kept = squares.read_bytes() + bytes(2**20), tmp_path / "home/uploads"
    with serving(library(upload_limit=len(film))) as site:
        for reply, status, words in (
            (upload(film + b" "), 413, "over the limit"),
            (upload(iter([film, b" "])), 413, "over the limit"),
            (upload(b"Not a video."), 400, "Café.mp4"),
            (upload(film, "../a.mp4"), 400, "without a folder"),
            (upload(film, "a" * 300 + ".mp4"), 400, "longer than"),
        ):
            assert (reply.status_code, words in reply.json()["detail"]) == (status, True)
        assert not list(kept.iterdir()) and not site.get("/api/sources").json()
        source = f"/api/sources/{upload(film).json()['id']}"
        assert upload(film, "again.mp4").json()["name"] == "Café.mp4"
        assert [path.read_bytes() for path in kept.glob("*/*")] == [film]
        site.until(source, lambda listing: listing["state"] == "ready")
        site.delete(f"{source}?footage=true")
        assert not list(kept.iterdir())


def test_an_upload_is_kept_in_a_home_behind_a_link(squares, tmp_path):
    (real := tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to(real)
    with serving(library(home=tmp_path / "link")) as site:
        added = site.post("/api/library/uploads?name=a.mp4", content=squares.read_bytes()).json()
        assert added["uploaded"] and list(real.glob("uploads/*/a.mp4"))


def test_an_uploaded_playlist_opens_no_other_file(site, squares, tmp_path):
    for name, text in (
        ("a.m3u8", f"#EXTM3U\n#EXT-X-TARGETDURATION:8\n#EXTINF:8,\n{squares}\n#EXT-X-ENDLIST\n"),
        ("a.mp4", f"ffconcat version 1.0\nfile {squares}\n"),
    ):
        assert site.post(f"/api/library/uploads?name={name}", content=text).status_code == 400
    assert not list(tmp_path.glob("home/uploads/*"))


def test_a_moved_file_and_a_damaged_clip_are_listed_with_their_remedies(site, tmp_path):
    (folder := tmp_path / "cam").mkdir()
    story(folder / "1.mp4", ["red"], 1)
    (folder / "2.mp4").write_text("broken")
    [problem] = site.get(site.add(folder)).json()["problems"]
    assert "2.mp4" in problem and "Replace it" in problem
    source = site.add(path := story(tmp_path / "a.mp4", ["blue"], 1))
    moved = path.rename(tmp_path / "b.mp4")
    assert "add it from its new place" in site.get(source).json()["problems"][0]
    assert site.add(moved) == source and not site.get(source).json()["problems"]
