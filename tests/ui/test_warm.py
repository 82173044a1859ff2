"""The program hands short commands to a process that stays, and nobody can tell but by the time."""

import os
import pty
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from backglance.app import main
from backglance.models.bundle import reusing
from backglance.settings import EMBEDDED_MODEL, load_settings
from backglance.ui.cli import handover
from support.cli import ROOT, Cli, write_squares

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="It has no warm process.")

# Python runs this at the start of every process. It makes `tracks SCRIPT` run that script.
SCRIPTED = """
import os, sys, threading, time
from backglance.ui.cli import terminal, tracks

def run(args, overrides):
    exec(args.source)
    return 0

tracks.run = run
"""
# And this spares it the real library's imports, where only the process is of interest.
NO_LIBRARY = """
from backglance.ui.cli import warm

def serve(self, serve=warm.WarmProcess.serve):
    self._idle_seconds = 30
    return serve(self)

warm.WarmProcess.serve = serve
"""
PID = "print(os.getpid(), flush=True)"
BUSY = PID + "\nwhile True: time.sleep(0.01)"


class Program:
    def __init__(self, folder):
        self.folder, self.app = folder, ROOT / "app.py"

    def start(self, *words, env=None, **how):
        how = dict.fromkeys(["stdout", "stderr"], subprocess.PIPE) | how
        env = os.environ | (env or {})
        return subprocess.Popen([sys.executable, self.app, *words], env=env, text=True, **how)

    def __call__(self, *words, **how):
        with self.start(*words, **how) as command:
            out, err = command.communicate(timeout=60)
        return command.returncode, out, err

    def worker(self, **how):
        """The id of the process that does a command's work, or None if that is its own."""
        with self.start("tracks", PID, **how) as command:
            pid = int(command.communicate(timeout=60)[0])
        return None if pid == command.pid else pid

    def left(self):
        """The warm processes of this test."""
        found = []
        for process in psutil.process_iter(["cmdline"]):
            with suppress(psutil.Error):
                warm = handover.SERVE in (process.info["cmdline"] or ())
                if warm and process.environ().get("XDG_RUNTIME_DIR") == str(self.folder):
                    found.append(process)
        return found


def soon(condition):
    end = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.02)


@pytest.fixture
def program(monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # A socket's path must be short.
        monkeypatch.setenv("XDG_RUNTIME_DIR", folder)
        monkeypatch.delenv("BACKGLANCE_KEEP_WARM")
        program = Program(Path(folder))
        yield program
        for process in program.left():
            process.kill()


@pytest.fixture
def scripted(program, monkeypatch):
    (program.folder / "sitecustomize.py").write_text(SCRIPTED + NO_LIBRARY)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(program.folder), *sys.path]))
    return program


@pytest.mark.slow
def test_real_commands_share_a_process_that_holds_nothing(program, monkeypatch, capsys):
    cli = Cli(monkeypatch, capsys)
    cli.name = EMBEDDED_MODEL
    write_squares("door.mp4", said="Good morning.")
    assert cli("watch", "door.mp4").code == 0
    for words in ["door.mp4"], ["door.mp4", "--json"], ["gone.mp4"]:
        assert program("transcript", *words) == cli("transcript", *words)
    (warm,) = program.left()

    assert warm.cwd() == "/" and warm.children() == []
    soon(lambda: warm.open_files() == [])
    if sys.platform == "linux":
        assert not [one for one in warm.memory_maps() if str(Path.cwd()) in one.path]

    write_squares("door.mp4", "green", said="Good night.")
    assert cli("watch", "door.mp4").code == 0
    assert "Good night." in program("transcript", "door.mp4")[1]
    assert program.left() == [warm]

    assert cli("forget", "door.mp4").code == 0
    soon(lambda: not program.left())


@pytest.mark.slow
def test_a_long_command_ends_it_and_a_light_one_does_not(scripted):
    first = scripted.worker()
    assert scripted("list")[0] == 0
    assert scripted.worker() == first
    assert scripted("watch", "gone.mp4")[0] == 2
    soon(lambda: not scripted.left())


@pytest.mark.slow
def test_it_goes_away_by_itself(program):
    Path(".env").write_text("BACKGLANCE_KEEP_WARM=1")
    assert program("search", "gone.mp4", "a van")[0] == 2
    assert len(program.left()) == 1
    soon(lambda: not program.left())


@pytest.mark.slow
def test_each_command_brings_its_own_surroundings(scripted, tmp_path):
    script = "print(os.getpid(), os.getcwd(), os.getenv('BACKGLANCE_MODEL'), input())"
    (tmp_path / "other").mkdir()
    Path("typed").write_text("one\ntwo\n")
    with Path("typed").open() as typed, Path("log").open("w") as log:
        scripted("tracks", script, env={"BACKGLANCE_MODEL": "m"}, stdin=typed, stdout=log)
    pid, *first = Path("log").read_text().split()
    assert first == [str(tmp_path), "m", "one"]
    with scripted.start("tracks", script, cwd="other", stdin=subprocess.PIPE) as command:
        second = command.communicate("é\n", timeout=60)[0].split()
    assert second == [pid, str(tmp_path / "other"), "None", "é"]

    screen, terminal = pty.openpty()
    scripted("tracks", "terminal.status('Thinking'); terminal.show('Done')", stderr=terminal)
    assert os.read(screen, 100).startswith(b"\r\x1b[KThinking")
    os.close(screen), os.close(terminal)

    reader, writer = os.pipe()
    os.close(reader)
    assert scripted("tracks", "terminal.show('lost')", stdout=writer) == (141, None, "")
    os.close(writer)
    assert scripted("tracks", PID) == (0, f"{pid}\n", "")


@pytest.mark.slow
def test_new_code_or_environment_replaces_it(scripted, monkeypatch, tmp_path):
    copy = tmp_path / "copy" / "backglance"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "tests", "out", "build"))
    monkeypatch.setenv("PYTHONPATH", f"{copy.parent}{os.pathsep}{os.environ['PYTHONPATH']}")
    scripted.app = copy / "app.py"
    seen = [scripted.worker()]
    assert scripted.worker(env={"BACKGLANCE_HOME": "elsewhere", "OLDPWD": "/"}) == seen[0]
    (copy / "graph" / "small" / "kinds.py").touch()
    seen.append(scripted.worker())
    seen.append(scripted.worker(env={"OMP_NUM_THREADS": "7"}))
    seen.append(scripted.worker(env={"OMP_NUM_THREADS": "7"}, umask=0o027))
    assert len(set(seen) - {None}) == 4
    assert [process.pid for process in scripted.left()] == seen[-1:]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "sent", "code", "told"),
    [
        ("command", "SIGINT", 130, "Stopped. What was watched is kept."),
        ("command", "SIGKILL", -9, ""),
        ("worker", "SIGKILL", 1, "backglance: The background process that ran this command died."),
    ],
)
def test_the_command_and_its_work_end_together(scripted, target, sent, code, told):
    def as_at_a_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with scripted.start("tracks", BUSY, preexec_fn=as_at_a_terminal) as command:
        worker = int(command.stdout.readline())
        assert scripted.worker() is None  # It is busy.
        os.kill(worker if target == "worker" else command.pid, getattr(signal, sent))
        err = command.communicate(timeout=60)[1]
    assert command.returncode == code and err.startswith(told) and err.count("\n") == bool(told)
    assert scripted.worker() not in (None, worker) and len(scripted.left()) == 1


@pytest.mark.slow
def test_ctrl_z_suspends_the_work(scripted):
    with scripted.start("tracks", BUSY, process_group=0) as command:
        both = psutil.Process(int(command.stdout.readline())), psutil.Process(command.pid)
        try:
            for sent in signal.SIGTSTP, signal.SIGCONT, signal.SIGTSTP:
                command.send_signal(sent)
                wanted = {sent == signal.SIGTSTP}
                soon(lambda wanted=wanted: {one.status() == "stopped" for one in both} == wanted)
        finally:
            command.kill()
    soon(lambda: not scripted.left())


@pytest.mark.slow
def test_a_crash_or_a_leftover_thread_ends_it(scripted):
    code, _, err = scripted("tracks", "1 / 0")
    assert code == 1 and err.endswith("ZeroDivisionError: division by zero\n")
    soon(lambda: not scripted.left())
    thread = "threading.Thread(target=time.sleep, args=[99], daemon=True).start()"
    assert scripted("tracks", thread) == (0, "", "")
    soon(lambda: not scripted.left())


@pytest.mark.slow
def test_what_is_told_once_is_told_to_each_command(scripted):
    script = "from backglance.memory.catalog import _warn_once; _warn_once('Damaged.')"
    assert scripted("tracks", script) == scripted("tracks", script) == (0, "", "Damaged.\n")


@pytest.mark.slow
def test_a_command_runs_by_itself_where_it_must(scripted):
    assert scripted.worker(env={"BACKGLANCE_KEEP_WARM": "0"}) is None
    Path(".env").write_text("backglance_keep_warm = '0'  # Off.")
    assert scripted.worker() is None
    Path(".env").unlink()
    assert scripted("tracks", "'/dev/fd/63'")[0] == scripted("ask", "--help")[0] == 0

    too_long = scripted.folder / ("x" * 120)
    too_long.mkdir()
    assert scripted.worker(env={"XDG_RUNTIME_DIR": str(too_long)}) is None
    private = scripted.folder / f"backglance-{os.geteuid()}"
    private.mkdir()
    private.chmod(0o755)
    assert scripted.worker() is None and list(private.iterdir()) == []
    private.rmdir()
    private.symlink_to(tempfile.mkdtemp(dir=scripted.folder))
    assert scripted.worker() is None and scripted.left() == []


def test_only_the_program_hands_over_and_only_where_it_can(program, monkeypatch):
    assert main(["transcript", "gone.mp4"]) == 2
    monkeypatch.setattr(sys, "argv", ["backglance", "transcript", "gone.mp4"])
    monkeypatch.setattr(sys, "orig_argv", ["python", "-m", "cProfile", *sys.argv])
    assert main() == 2
    monkeypatch.setattr(sys, "orig_argv", ["python", *sys.argv])
    monkeypatch.delattr(socket, "send_fds")
    assert main() == 2
    assert list(program.folder.iterdir()) == []


def test_models_are_kept_until_their_settings_or_files_change():
    def lent(**settings):
        with reusing(kept, load_settings(model="vlm", judge="judge", **settings)) as models:
            return models.judge, models.speech, models.chat.model, models.chat

    def same(first, second):
        return [one is other for one, other in zip(first, second, strict=True)]

    kept = {}
    for name in "vlm", "judge":
        Path(name).mkdir()
        Path(name, "config.json").write_text('{"vision_config": {}}')
    first = lent()
    assert same(first, lent(home="elsewhere")) == [True, True, True, False]
    assert same(first, lent(language="de")) == [True, False, True, False]
    Path("judge", "model.safetensors").touch()
    assert same(first, lent()) == [False, False, True, False]

    with suppress(OSError), reusing(kept, load_settings(model="vlm")) as models:
        assert models.chat.model is first[2]
        raise OSError  # That closes it.
    assert lent()[2] is not first[2]
    assert same(lent(), lent(device="cpu")) == [False] * 4
    lent()  # The device holds for the whole process.


def test_models_are_reused_from_a_folder_that_is_gone(tmp_path, monkeypatch):
    settings, kept = load_settings(), {}
    (gone := tmp_path / "gone").mkdir()
    monkeypatch.chdir(gone)
    gone.rmdir()
    with reusing(kept, settings) as first:
        judge = first.judge
    with reusing(kept, settings) as second:
        assert second.judge is judge
