"""Nothing of an address that could be secret is shown or stored."""

import json
import pickle
from pathlib import Path

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from backglance.errors import InputError
from backglance.video.live.address import address_of
from support.cameras import http_server, stream
from support.cli import Cli
from support.fakes import scene
from support.stories import library

SECRET = "hunter2"


def shown(typed):
    return address_of(typed).shown


@pytest.mark.parametrize(
    ("typed", "safe"),
    [
        ("rtsp://admin:p@s:/s#@cam:554/stream1", "rtsp://cam:554/stream1"),
        ("RTSP://admin:12/x@cam/Streaming/Channels/101", "rtsp://cam/Streaming/Channels/101"),
        ("rtsp://cam/cam/realmonitor?channel=2&subtype=0", None),
        ("https://tv.example:8443/@news/index.m3u8", "https://tv.example:8443/***/index.m3u8"),
        ("http://cam/video?user=a&pwd=x&y&ch=2", "http://cam/video?ch=2"),
        ("rtsp://cam/user=a_password=x_channel=2", "rtsp://cam?channel=2"),
        ("http://cam/live/hunter2/?src=hunter2&hunter2", "http://cam/live/***/?src=***"),
        ("http://cam/video?p=12", "http://cam/video"),
        ("/dev/video2", "webcam:2"),
    ],
)
def test_only_what_is_known_to_be_harmless_is_shown(typed, safe):
    assert shown(typed).partition("#")[0] == (safe or typed)
    assert shown(shown(typed)) == shown(typed) and "***" not in address_of(typed).target


@pytest.mark.parametrize(
    "form", ["?p={}", "?ch=1&zz={}", "?{}", "/exp=9~hmac={}/a.m3u8", "/eyJa.{}.c/a.m3u8"]
)
def test_a_renewed_token_names_the_same_camera(form):
    assert len({shown(f"https://cam/yard{form}".format(token)) for token in ("abc", "xyz")}) == 1


@pytest.mark.parametrize(
    "form", ["/{}", "/live?src={}&jwt=x", "/live/{}/index.m3u8", "?serial={}", "?monitorId={}"]
)
def test_cameras_on_one_host_stay_apart(form):
    assert len({shown(f"rtsp://nvr{form}".format(name)) for name in ("gate", "yard")}) == 2


def test_a_fragment_is_never_shown_as_part_of_the_host():
    with pytest.raises(InputError, match="no valid host"):
        shown(f"rtsp://cam#token={SECRET}")
    assert shown(tagged := shown("rtsp://cam?p=12")) == tagged


@pytest.fixture
def camera():
    with http_server(lambda r: stream(r, lambda _: scene("red"), lambda t: t < 4)) as url:
        yield f"{url}/live/{SECRET}/?pw={SECRET}"


def stored_text():
    return b"".join(path.read_bytes() for path in Path("home").rglob("*") if path.is_file())


def test_an_older_store_is_cleaned_and_kept_and_its_footage_goes_only_on_request(
    camera, monkeypatch, capsys
):
    cli = Cli(monkeypatch, capsys)
    said = [cli("watch", camera, "--until", 1, "--quick"), cli("list", "x", camera)]
    assert SECRET.encode() not in stored_text()
    (folder,) = Path("home/sources").iterdir()
    card = folder.rename(folder.with_name("older")) / "card.json"
    older = {"id": "older", "name": camera[7:], "location": camera}
    card.write_text(json.dumps(json.loads(card.read_text()) | older))

    said.append(cli("list"))
    assert SECRET not in str(said) and SECRET.encode() not in stored_text()
    assert library().open(f"{camera}renewed").source.id == "older"
    with pytest.raises(InputError, match="BACKGLANCE_CAMERA_NAME"):
        library().watch("older")

    Path(".env").write_text(f"BACKGLANCE_CAMERA_GATE={camera}")
    assert cli("watch", "camera:gate", "--until", 6, "--quick").code == 0
    Path(".env").unlink()
    assert [(c.id, c.location) for c in library().sources()] == [("older", "camera:gate")]

    refused = cli("forget", "camera:gate")
    assert refused.code == 2 and "only copy" in refused.err and card.exists()
    assert cli("forget", "camera:gate", "--yes").code == 0 and not card.parent.exists()


def test_no_checkpoint_holds_a_secret(camera):
    graph = library().graph.copy({"checkpointer": (saver := InMemorySaver())})
    asked = {"source": camera, "question": "Tell me when a red square appears."}
    state = graph.invoke(asked, {"configurable": {"thread_id": "one"}})
    assert state["answer"].status == "answered"
    kept = pickle.dumps([dict(saver.blobs), dict(saver.writes), str(saver.storage)])
    assert b"red square" in kept and SECRET.encode() not in kept
