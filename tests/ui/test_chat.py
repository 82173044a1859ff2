import json
import os
import pty
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from support.cli import ROOT, Cli, write_squares
from support.fakes import describe
from support.server import FakeServer
from support.stories import story


@pytest.fixture
def cli(monkeypatch, capsys):
    write_squares("door.mp4")
    return Cli(monkeypatch, capsys)


def test_time_and_options_apply_as_told(cli):
    typed = "/at 0:03\n/options red | blue\nWhich square?\n\nAnd what else?\n/at\nWhat is there?\n"
    result = cli("chat", "door.mp4", "--json", stdin=f"{typed}/help\n/quit\nNever asked?\n")
    answers = [json.loads(line) for line in result.out.splitlines()]
    assert [(a["at"], a["choice"]) for a in answers] == [(3, "A"), (3, None), (8, None)]
    assert result.code == 0 and "/history" in result.err


def test_a_chat_is_one_conversation_and_the_next_is_another(cli):
    def second_recalls_first():
        asked = [request.text for request in cli.requests if "And the second" in request.text]
        return any("first square" in text for text in asked)

    out = cli("chat", "door.mp4", stdin="The first square?\nAnd the second?\n/history\n").out
    assert second_recalls_first() and "2. [at 0:08] And the second?" in out
    cli.requests.clear()
    assert cli("chat", "door.mp4", stdin="And the second?\n").code == 0
    assert not second_recalls_first()


def test_it_answers_while_observation_is_stuck(cli):
    answered, waits = threading.Event(), []

    def reply(request):
        if request.schema == "WindowObservation":
            waits.append(answered.wait(30))
        elif request.tools:
            answered.set()
        return describe(request)

    cli.reply, before = reply, set(threading.enumerate())
    out = cli("chat", "door.mp4", stdin="Which square?\n").out
    assert " of 0:08] > Which square?" in out and "Note: Observed up to 0:00" in out
    assert all(waits)
    assert not [t for t in set(threading.enumerate()) - before if "_watch" in t.name]


def test_it_survives_mistakes_and_failed_questions(cli):
    cli.reply = lambda request: "?" if "Broken" in request.text else describe(request)
    typed = "/open\n/at noon\n/dance\n/options one\nBroken?\nWhich square?\n/open 9\n/save\n"
    result = cli("chat", "door.mp4", "--method", "recent", stdin=typed)
    assert result.err.count("backglance: ") == 7 and "blue square" in result.out
    assert result.code == 1


def test_open_save_and_trace(cli, monkeypatch, tmp_path):
    opened = []
    monkeypatch.setattr("backglance.ui.cli.conversation.open_in_viewer", opened.append)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    typed = "Which square?\n/open 1\n/save my evidence\n/trace\n"
    result = cli("chat", "door.mp4", "--method", "recent", stdin=typed)
    (frame,) = opened
    assert frame.read_bytes().startswith(b"\xff\xd8") and str(frame) in result.out
    assert {path.suffix for path in Path("my evidence").iterdir()} == {".jpg", ".mp4"}
    assert "> answer" in result.err


@pytest.mark.slow
def test_on_a_terminal_the_up_arrow_recalls_a_question():
    write_squares("door.mp4")
    ours, theirs = pty.openpty()

    def until_prompt():
        seen = b""
        while not seen.endswith(b"> "):
            seen += os.read(ours, 4096)
        return seen.decode()

    with FakeServer(describe) as server:
        command = [sys.executable, ROOT / "app.py", "chat", "door.mp4", "--method", "recent"]
        ends = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        chat = subprocess.Popen([*command, "--base-url", server.url], **ends)
        os.close(theirs)
        deadline = threading.Timer(120, chat.kill)
        deadline.start()
        try:
            until_prompt()
            for keys in (b"Which square?\n", b"\x1b[A\n"):
                os.write(ours, keys)
                screen = until_prompt()
                assert "Which square?" in screen and "blue square" in screen
            os.write(ours, b"\x04")
            assert chat.wait() == 0
        finally:
            deadline.cancel()
            chat.kill()
            os.close(ours)


@pytest.mark.slow
def test_a_live_source_opens_at_once(cli):
    film = story("long.mp4", ["red"], each=120, fps=1)
    result = cli("chat", film, "--realtime", "--json", stdin="What is there now?\n")
    assert result.code == 0 and "(live)" in result.err and result.json["at"] < 120
