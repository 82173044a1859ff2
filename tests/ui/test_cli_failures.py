import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from backglance.api import Progress
from backglance.app import COMMANDS, SETTING_FLAGS
from backglance.settings import Settings
from backglance.ui.cli import terminal
from support.cli import ROOT, Cli, write_squares
from support.fakes import describe
from support.server import FakeServer, Hang

APP = [sys.executable, str(ROOT / "app.py")]


@pytest.fixture
def cli(monkeypatch, capsys):
    write_squares("door.mp4")
    return Cli(monkeypatch, capsys)


@pytest.fixture
def stopped_url():
    with FakeServer(describe) as server:
        return server.url


def errors(result):
    return [line for line in result.err.splitlines() if not line.startswith("Model: ")]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["ask", "gone.mp4", "Why?"], "no such file"),
        (["chat", "text.mp4"], "text.mp4"),
        (["ask", "door.mp4", " "], "question is empty"),
        (["ask", "door.mp4", "Why?", "--at", "1:75"], "not a time"),
        (["ask", "door.mp4", "Why?", "--save", "door.mp4"], "folder"),
        (["ask", "door.mp4"], "QUESTION"),
        (["watch", "door.mp4", "--method", "magic"], "Unknown method"),
        (["watch", "door.mp4", "--profile", "huge"], "profile"),
        (["watch", "door.mp4", "--base-url", "localhost"], "base_url"),
        (["search", "door.mp4", "red", "--limit", "0"], "limit"),
        (["recap", "door.mp4", "--from", "5", "--to", "2"], "start before"),
        (["recap", "door.mp4", "-o", "text.mp4"], "--force"),
        (["clip", "door.mp4", "5", "2", "-o", "cut.mp4"], "end after"),
        (["forget", "door.mp4"], "Nothing is remembered"),
        (["dance"], "invalid choice"),
    ],
)
def test_bad_input_gets_one_line(cli, words, cause):
    Path("text.mp4").write_text("This is no video.")
    result = cli(*words)
    (line,) = errors(result)
    assert (result.code, result.out) == (2, "") and cause in line


def test_a_bad_server_or_model_loses_nothing(cli, stopped_url):
    cli("watch", "door.mp4")
    stored = cli("list", "--json").json
    down = cli("ask", "door.mp4", "Why?", "--base-url", stopped_url)
    assert down.code == 1 and len(errors(down)) == 1 and "Cannot reach" in down.err
    with FakeServer(describe) as server:
        unknown = cli("ask", "door.mp4", "Why?", "--base-url", server.url, "--model", "other")
    assert unknown.code == 2 and len(errors(unknown)) == 1 and "fake-27b" in unknown.err
    assert cli("list", "--json").json == stored
    assert cli("watch", "door.mp4", "--json").json["usage"]["model_calls"] == 0


def test_clip_list_and_forget_need_no_server(cli, stopped_url, monkeypatch):
    cli("watch", "door.mp4", "--quick")
    monkeypatch.setenv("BACKGLANCE_BASE_URL", stopped_url)
    for words in (["clip", "door.mp4", 1, 2, "-o", "cut.mp4"], ["list"], ["forget", "door.mp4"]):
        assert cli(*words).code == 0


def test_ctrl_c_is_clean_and_the_watch_resumes(cli, monkeypatch):
    def interrupt(self, progress):
        if progress.stage == "glance" and progress.done >= 3:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(terminal.ProgressDisplay, "__call__", interrupt)
        stopped = cli("watch", "door.mp4", "--quick")
    assert stopped.code == 130 and len(errors(stopped)) == 1
    assert cli("list", "--json").json[0]["watched"] >= 3
    assert cli("watch", "door.mp4", "--json").json["duration"] == 8


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*APP, "list", "--json"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize("words", [["list"], ["--help"], *([name, "-h"] for name in COMMANDS)])
@pytest.mark.slow
def test_help_and_list_import_nothing_heavy(words):
    command = [sys.executable, "-X", "importtime", *APP[1:], *words]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in log.splitlines()}
    assert "argparse" in imported
    assert not imported & {"torch", "chromadb", "langchain_core", "langgraph", "numpy", "av"}


def test_the_models_words_cannot_drive_the_terminal(cli):
    text = "red\x1b]0;title\x07 \u202eevil\x9b2J [bold]x[/bold] می\u200cرود"
    cli.reply = lambda request: describe(request) | {"text": text}
    words = ("ask", "door.mp4", "What?", "--method", "recent", "--trace")
    result = cli(*words)
    assert not set("\x1b\x07\u202e\x9b") & set(result.out + result.err)
    assert "[bold]x[/bold] می\u200cرود" in result.out
    as_json = cli(*words, "--json")
    assert as_json.out.isascii() and "\u202e" in as_json.json["text"]


def test_progress_in_a_log_is_sparse_and_tells_the_time_left(monkeypatch, capsys):
    now = 0
    monkeypatch.setattr(terminal.time, "monotonic", lambda: now)
    display = terminal.ProgressDisplay()
    for now in range(20):
        display(Progress("glance", 100 + 2 * now, 250))
    assert capsys.readouterr().err == "Glancing 2:10 of 4:10, 1:00 left\n"


def test_the_docs_name_every_command_and_setting():
    commands, settings = ((ROOT / "docs" / f"{n}.md").read_text() for n in ("commands", "settings"))
    assert [name for name in COMMANDS if f"backglance {name}" not in commands] == []
    assert [name for name in Settings.model_fields if f"`{name.upper()}`" not in settings] == []
    assert SETTING_FLAGS.keys() <= Settings.model_fields.keys()


def test_doctor_names_what_is_missing(cli, monkeypatch, stopped_url):
    monkeypatch.setattr("backglance.ui.cli.doctor.MODULES", ("av",))
    monkeypatch.setattr("backglance.models.ocr.tesseract.PROGRAM", "no-such-program")
    result = cli("doctor", "--base-url", stopped_url, "--home", "door.mp4")
    assert "Cyrillic" in result.out and "apt install tesseract-ocr" in result.out
    assert result.code == 1 and "BACKGLANCE_HOME" in result.out and "Cannot reach" in result.out
    monkeypatch.setattr("backglance.ui.cli.doctor.MODULES", ("not_a_package",))
    assert "not_a_package cannot be imported" in cli("doctor").out


WITH_FAKES = """
import sys
from backglance import app
from backglance import api
from support.fakes import fake_models
api.Models = lambda settings: fake_models(settings=settings)
sys.exit(app.main())
"""


@pytest.mark.slow
def test_ctrl_c_does_not_wait_for_calls_in_flight(cli):
    asked = threading.Event()
    with FakeServer(lambda request: asked.set() or Hang(120)) as server:
        command = [sys.executable, "-c", WITH_FAKES, "watch", "door.mp4", "--base-url", server.url]
        process = subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(ROOT / "tests")})
        try:
            assert asked.wait(90)
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 130
        finally:
            process.kill()
    assert cli("watch", "door.mp4", "--json").json["gaps"] == []
