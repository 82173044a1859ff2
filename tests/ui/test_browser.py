"""The page in real Chromium."""

import os
import re
import shutil
from pathlib import Path

import pytest

from backglance.models.ocr import Line
from backglance.video.source import open_source
from support.cameras import MEDIAMTX, PATIENCE, RtspCamera
from support.cli import write_squares
from support.fakes import Reader, frames_of
from support.stories import library, replying, story
from support.web import serving
from support.yard import PLOT, write_yard, yard_library

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=PATIENCE * 1000)

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")]

# The colour that the player really shows: the square is the only pixel far from grey.
COLOUR = """(video) => {
  if (video.seeking || video.readyState < 2) return null;
  const pen = new OffscreenCanvas(40, 24).getContext("2d");
  pen.drawImage(video, 0, 0, 40, 24);
  const place = pen.getImageData(0, 0, 40, 24).data.findIndex((v, i) => v > 180 && i % 4 < 3);
  return ["red", "green", "blue"][place % 4];
}"""


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        quiet = ["--disable-background-networking", "--no-proxy-server"]
        yield driver.chromium.launch(executable_path=CHROMIUM, args=quiet)


@pytest.fixture
def page(browser):
    """Fails the test if a script throws, the policy is violated, or anything else is fetched."""
    page, faults = browser.new_page(viewport={"width": 1366, "height": 800}), []
    page.set_default_timeout(PATIENCE * 1000)
    own = re.compile(r"(blob:)?http://127\.0\.0\.1:")
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    page.on("request", lambda sent: own.match(sent.url) or faults.append(sent.url))
    yield page
    page.close()
    assert not faults


@pytest.fixture
def site():
    with serving(library()) as site:
        yield site


def add(page, site, path, state="Watched"):
    page.goto(site.server.link)
    page.get_by_label("Add a file").fill(str(path))
    page.keyboard.press("Enter")
    expect(page.locator("#state")).to_contain_text(state)


def ask(page, question):
    page.get_by_role("textbox", name="Question").fill(question)
    page.keyboard.press("Enter")


def expect_player(page, time, colour):
    expect(page.get_by_role("slider")).to_have_attribute("aria-valuenow", f"{time:.2f}")
    for _ in range(PATIENCE * 20):
        if page.locator("video").evaluate(COLOUR) == colour:
            return
        page.wait_for_timeout(50)
    pytest.fail(f"The player does not show {colour}.")


def downloaded(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).first.click()
    download.value.save_as(name := download.value.suggested_filename)
    return Path(name)


def citing_blue(request):
    """Cites the first frame that shows the blue square."""
    cited = [label for label, seen in frames_of(request).items() if seen == ["blue"]]
    return {"evidence": cited[:1], "status": "answered", "text": "It is blue at 0:12: not 9:50 pm."}


def test_add_ask_click_a_citation_and_the_player_is_there(page, tmp_path):
    with serving(library(replying(Verdict=citing_blue))) as site:
        add(page, site, story(tmp_path / "squares.mp4", ["red", "green", "blue"]))
        assert "token" not in page.url
        expect_player(page, 0, "red")
        ask(page, "What does the blue square look like?")
        citation = page.locator(".turn .moment").first
        expect(citation.locator("time")).to_have_text("0:12")
        citation.click()
        time = 12.375  # The sixth of eight even frames.
        expect_player(page, time, "blue")
        assert page.locator("video").evaluate("v => v.currentTime") == pytest.approx(time, abs=0.01)

        page.get_by_role("slider").press("Home")
        page.reload()  # The conversation is the server's.
        expect(page.locator(".answer a")).to_have_text(["0:12"])
        page.locator(".answer a").click()
        expect_player(page, time, "blue")
        assert open_source(downloaded(page, "Download the clip")).duration == pytest.approx(4, 0.1)

        page.get_by_role("button", name="See the evidence").click()
        expect(page.locator(".contract")).to_contain_text("blue square")
        expect(page.locator("#evidence img").first).to_have_js_property("naturalWidth", 160)


def test_markup_in_names_screen_text_questions_and_answers_stays_text(page, tmp_path, monkeypatch):
    markup = "<script>document.title='ran'</script><img src=x onerror=document.title='ran'>"
    name = "<script>alert(1)<script><img src=x>.mp4"
    for method in ("skim", "read"):
        monkeypatch.setattr(Reader, method, lambda *_, **__: [Line(markup, (0, 0, 1, 0.2), 0.99)])
    verdict = {"evidence": ["text@0.0"], "status": "answered", "text": markup}
    with serving(library(replying(Verdict=verdict, text=markup))) as site:
        add(page, site, story(tmp_path / name, ["red", "blue"]))
        expect(page.locator("#name")).to_have_text(name)
        expect(page.locator("#sources b")).to_have_text(name)
        expect(page.locator("#chapters summary").first).to_contain_text("<script>")
        ask(page, markup)
        expect(page.locator(".asked")).to_have_text(markup)
        expect(page.locator(".answer")).to_have_text(markup)
        page.get_by_role("tab", name="Search").click()
        page.get_by_role("searchbox").fill("script document title")
        page.keyboard.press("Enter")
        expect(page.locator("#matches")).to_contain_text(f"On screen {markup}")
        assert page.locator("body script, img[src=x]").count() == 0
        assert page.title() == f"{name} · Backglance"


def test_a_format_that_browsers_refuse_plays_across_pieces_by_keyboard(page, site, tmp_path):
    add(page, site, story(tmp_path / "camera.ts", ["red", "green", "blue"]))
    slider = page.get_by_role("slider")
    for _ in range(3):
        slider.press("ArrowRight")
    expect_player(page, 15, "blue")
    slider.press(" ")
    expect(page.locator("#clock")).to_have_text("0:18 / 0:18")  # The last piece starts at 0:16.
    expect(page.get_by_role("button", name="Play", exact=True)).to_be_visible()

    slider.press("Home")
    slider.press("ArrowRight")
    expect_player(page, 5, "red")
    page.get_by_label("Ask as of the playhead").press(" ")
    slider.press("/")
    page.keyboard.type("What colour is the square?\n")
    expect(page.locator(".asked")).to_contain_text("as of 0:05")
    expect(page.locator(".answer")).to_have_text("A red square.")


def test_the_player_falls_back_to_pieces_when_the_browser_fails(page, site, tmp_path):
    page.route("**/file", lambda route: route.fulfill(body="noise", content_type="video/mp4"))
    add(page, site, story(tmp_path / "squares.mp4", ["red", "blue"]))
    page.get_by_role("slider").press("PageDown")
    page.locator("#chapters .moment").last.click()
    expect_player(page, 9, "blue")


def test_ten_hours_of_events_make_a_small_page(page, site, tmp_path):
    source = site.add(story(tmp_path / "long.mp4", ["red"], each=2))
    listing = site.get(source).json() | {"duration": 36_000, "watched": 36_000}
    events = [{"start": t, "end": t + 4, "kind": "event", "text": "…"} for t in range(0, 36_000, 4)]
    chapters = [
        {"start": at * 4, "end": at * 4 + 32, "title": "A chapter", "events": events[at : at + 8]}
        for at in range(0, len(events), 8)
    ]
    page.route("**/api/sources", lambda route: route.fulfill(json=[listing]))
    page.route(
        "**/timeline",
        lambda route: route.fulfill(
            json={"chapters": chapters, "alerts": [], "unchecked": [], "tracks": []}
        ),
    )
    page.goto(site.server.link)
    expect(page.get_by_role("button", name="Show more (1,085 left)")).to_be_attached()
    assert page.locator("*").count() < 1000


def test_a_stretch_that_an_alert_could_not_check_is_shown(page, site, tmp_path):
    (folder := tmp_path / "cam").mkdir()
    story(folder / "1.mp4", ["red"], each=2)
    (folder / "2.mp4").write_text("broken")
    os.utime(folder / "2.mp4", (0, 0))  # No recorder is at work on it.
    site.put(f"{site.add(folder)}/alerts", json={"conditions": ["a blue square"]})
    page.goto(site.server.link)
    page.get_by_role("tab", name="Alerts").click()
    expect(page.locator("#unchecked")).to_contain_text(re.compile(r"Not checked: 0:02.*2\.mp4"))


def test_a_live_source_shows_its_newest_picture_and_fires_an_alert(page, tmp_path):
    with serving(library(profile="small", realtime=True)) as site:
        add(page, site, story(tmp_path / "door.mp4", ["", "blue"], 3, seconds=90), state="Live")
        page.get_by_role("tab", name="Alerts").click()
        page.get_by_label("Tell me when").fill("a blue square is there")
        page.keyboard.press("Enter")
        expect(page.get_by_alt_text("The newest picture")).to_have_js_property("naturalWidth", 160)
        expect(page.locator("#toast")).to_contain_text("a blue square is there")
        page.locator("#fired .moment").click()
        expect(page.get_by_alt_text("The newest picture")).to_be_hidden()
        page.get_by_role("button", name="Pause watching").click()
        expect(page.locator("#state")).to_contain_text("Paused")


def test_upload_search_all_export_and_ask_about_now(page, site, tmp_path):
    site.add(write_squares(tmp_path / "talk.mp4", "yellow", "yellow", said="A parcel."))
    page.goto(site.server.link)
    page.get_by_role("tab", name="Transcript").click()
    expect(page.locator("#transcript [aria-current]")).to_contain_text("A parcel.")
    expect(page.locator("#limit")).to_contain_text("up to 4 GB")
    Path("notes.mp4").write_text("Not a video.")
    page.locator("#picked").set_input_files(["notes.mp4", story("door.mp4", ["red", "blue"], 3)])
    expect(page.locator("#name")).to_have_text("door.mp4")
    expect(page.locator("#add-error")).to_contain_text("notes.mp4")
    expect(page.locator("#state")).to_contain_text("Watched")

    page.get_by_role("link", name="All sources").click()
    page.get_by_label("Search or ask all").fill("blue")
    page.keyboard.press("Enter")
    assert '"door.mp4",3.0' in downloaded(page, "Export as CSV").read_text("utf-8")
    page.locator("#all-results .moment").first.click()
    expect(page.locator("#clock")).to_contain_text(re.compile("0:0[345] /"))

    page.get_by_role("slider").press("Home")
    page.route("**/ask/stream", lambda route: route.abort(), times=1)
    ask(page, "What is there now?")
    page.get_by_role("slider").press("End")
    page.get_by_role("button", name="Ask again").click()
    expect(page.locator(".answer")).to_have_text(["A red square."])
    page.get_by_role("textbox", name="Question").fill("What is there now?")
    page.locator("#send").dblclick()
    expect(page.locator(".answer").nth(1)).to_contain_text("blue")


def test_tracks_are_boxed_and_a_zone_is_drawn_by_hand(page, tmp_path):
    with serving(yard_library()) as site:
        source = site.add(write_yard(tmp_path / "yard.mp4", 10, plot=PLOT[:1]))
        page.goto(site.server.link)
        page.get_by_role("tab", name="Tracks").click()
        page.locator("#things .moment").click()
        expect(page.get_by_role("img", name="In view: person")).to_be_visible()

        page.get_by_role("tab", name="Zones").click()
        stage = page.locator("#overlay").bounding_box()
        page.mouse.move(stage["x"] + stage["width"] / 2, stage["y"] + stage["height"] / 2)
        page.mouse.down()
        page.mouse.move(stage["x"] + stage["width"] + 5, stage["y"] + stage["height"] + 5)
        page.mouse.up()
        page.get_by_label("Zone name").fill("drive")
        page.keyboard.press("Enter")
        expect(page.locator("#zone-list")).to_contain_text("drive")
        corners = site.get(f"{source}/zones").json()[0]["points"]
        assert [*corners[0], *corners[2]] == pytest.approx([0.5, 0.5, 1, 1], abs=0.01)

        page.get_by_role("tab", name="Tracks").click()
        page.get_by_role("button", name="Find lookalikes").click()
        expect(page.locator("#all-results .moment").first).to_contain_text("yard.mp4")


@pytest.mark.skipif(not MEDIAMTX, reason="needs mediamtx")
def test_a_real_camera_and_its_alert_across_restarts(page, tmp_path, monkeypatch):
    film = story(tmp_path / "film.mp4", ["", "", "", "", "blue"], 1, fps=5, options={"g": "5"})
    with RtspCamera(tmp_path, film) as camera:
        with serving(library(profile="small")) as site:
            source = site.add(camera.url, "live")
            site.put(f"{source}/alerts", json={"conditions": ["a blue square"]})
            site.until(source, lambda listing: listing["watched"] > 1)
        with serving(library(profile="small")) as site:
            page.goto(site.server.link)
            expect(page.locator("#alarm")).to_contain_text("holds a secret, which is not stored")
            monkeypatch.setenv("BACKGLANCE_CAMERA_DOOR", camera.url)
            assert site.add("camera:door", "live") == source
        with serving(library(profile="small")) as site:
            page.goto(f"{site.server.link}#all")
            expect(page.locator("#toast")).to_contain_text("a blue square")
            expect(page.locator("#alarm")).to_be_hidden()
            page.locator("#toast button").first.click()
            page.get_by_role("tab", name="Alerts").click()
            expect(page.locator("#unchecked")).to_contain_text("nothing was recorded")
    stored = (path for path in (tmp_path / "home").rglob("*") if path.is_file())
    assert not any(b"ssw" in path.read_bytes() for path in stored if path.suffix == ".json")
