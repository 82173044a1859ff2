"""What the server refuses, and what it never repeats."""

import signal
import socket
import subprocess
import sys

import httpx
import pytest

from backglance.errors import InputError
from backglance.ui.problems import explain
from backglance.ui.web.server import WebServer
from support.server import FakeServer
from support.stories import library, story
from support.web import serving


@pytest.fixture
def site():
    with serving(library()) as site:
        yield site


def test_the_token_is_needed_and_the_link_turns_it_into_a_cookie(site):
    del site.headers["Authorization"]
    for path in ("/", "/api/sources", "/api/openapi.json", "/?token=wrong", "/?token=é"):
        assert site.get(path).status_code == 401
    assert site.get("/api/sources", headers={"Authorization": "Bearer no"}).status_code == 401
    assert not site.cookies

    page = site.get(site.server.link)
    assert "HttpOnly; SameSite=Strict" in page.headers["Set-Cookie"]
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert site.get("/api/sources").json() == []


def test_other_hosts_and_sites_are_refused_even_with_the_token(site):
    for headers in (
        {"Host": "other.example"},
        {"Host": "localhost.other.example"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert site.get("/api/sources", headers=headers).status_code == 403, headers
    assert site.get("/api/sources", headers={"Origin": site.server.address}).status_code == 200


def test_only_the_librarys_media_is_served(site, tmp_path):
    story(tmp_path / "private.mp4", ["red"], each=1)
    for route in ("file", "frame", "pieces/0", "timeline"):
        assert site.get(f"/api/sources/private.mp4/{route}").status_code == 404
    assert site.delete("/api/sources/private.mp4").status_code == 404
    assert site.get("/static/%2e%2e/guard.py").status_code == 404

    source = site.add(path := story(tmp_path / "added.mp4", ["blue"], each=2))
    path.write_bytes((tmp_path / "private.mp4").read_bytes())
    assert site.get(f"{source}/file").status_code == 400
    assert site.get(f"{source}/frame?time=1").status_code == 410


def test_bad_input_gets_one_line(site, tmp_path):
    source = site.add(story(tmp_path / "a.mp4", ["red"], each=2))
    for reply, status, words in (
        (site.post("/api/sources", json={"location": "nowhere.mp4"}), 400, "no such file"),
        (site.post("/api/sources", json={"location": " "}), 400, "Name a video"),
        (site.post(f"{source}/ask", json={"question": " "}), 400, "empty"),
        (site.post(f"{source}/ask", json={"question": "?", "at": "soon"}), 400, "not a time"),
        (site.get(f"{source}/frame?time=nan"), 400, "not a time"),
        (site.get(f"{source}/frame?size=99999"), 422, "size"),
        (site.put(f"{source}/alerts", json={"conditions": [" "]}), 422, "at least 1"),
    ):
        assert (reply.status_code, words in reply.json()["detail"]) == (status, True), reply.text


def test_a_cameras_password_is_never_repeated(site, caplog):
    with socket.socket() as silent:  # Ours, and not listening.
        silent.bind(("127.0.0.1", 0))
        camera = f"rtsp://admin:hunter2@127.0.0.1:{silent.getsockname()[1]}/door?pwd=hunter2"
        source = site.add(camera, state="failed")
        replies = [
            site.get("/api/sources"),
            site.post(f"{source}/watch"),
            site.post("/api/sources", json={"place": camera}),
            site.post("/api/sources", json={"location": camera.replace("://", ":/")}),
            site.post("/api/sources", json={"location": camera.replace("rtsp", "rtps")}),
            site.delete(source),
        ]
    assert [reply.status_code for reply in replies] == [200, 202, 422, 400, 400, 204]
    assert "ValueError" in explain(ValueError(camera))
    assert "/door" in caplog.text
    assert "hunter2" not in caplog.text + "".join(reply.text for reply in replies)


def test_a_port_in_use_is_named(site):
    with pytest.raises(InputError, match="already in use"):
        WebServer(library(), site.base_url.port)


@pytest.mark.slow
def test_the_command_prints_a_link_that_works_and_ends_on_ctrl_c():
    with FakeServer(lambda _: "") as model:
        words = ["serve", "--port", "0", "--base-url", model.url]
        code = "import sys; from backglance.app import main; sys.exit(main(sys.argv[1:]))"
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-c", code, *words], **pipes) as process:
            try:
                link = process.stdout.readline().split()[-1]
                assert link.startswith("http://127.0.0.1:")
                assert httpx.get(link, trust_env=False, timeout=30).status_code == 200
            finally:
                process.send_signal(signal.SIGINT)
            assert process.wait(30) == 0
            assert link.split("=")[1] not in process.stderr.read()
