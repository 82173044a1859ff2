"""Handing a command to the warm process (`warm.py`). Quick to import, and to run.

The process greets with its id and its `fingerprint`. The command sends its descriptors and a line
of JSON, and gets an exit code back. Hanging up at any earlier point ends the process.
"""

import hashlib
import json
import os
import re
import signal
import socket
import stat
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from backglance.errors import BackglanceError

PACKAGE = Path(__file__).resolve().parents[2]
SERVE = "--warm-process"
GREETING_SECONDS = 5.0
# Variables that are set anew for each command. A library may have read any other at its import.
PER_COMMAND = re.compile(
    r"(?i:BACKGLANCE_.*)|_|(OLD)?PWD|SHLVL|COLUMNS|LINES|WINDOWID|GPG_TTY|STY"
    r"|(SSH|TMUX|I?TERM_SESSION|XDG_SESSION|GNOME_TERMINAL|KITTY|KONSOLE|WT)(_.*)?"
)
OWN_FILES = re.compile(r"/dev/(fd/|tty)|/proc/self/")  # They mean another file in another process.


def hand_over(argv: Sequence[str]) -> int | None:
    """The command's exit code, or None if it has to run in this process."""
    with ExitStack() as held:
        try:
            if not _wanted(argv):
                return None
            link, pid = _reach(held)
            folder = os.open(".", os.O_RDONLY)
            held.callback(os.close, folder)
            socket.send_fds(link, [b"\0"], [0, 1, 2, folder])
            link.sendall(json.dumps([argv, variables(per_command=True)]).encode() + b"\n")
        except OSError, ValueError:
            return None
        return _wait(link, pid)


def dismiss() -> None:
    """End an idle process, by calling it and hanging up."""
    if hasattr(socket, "send_fds"):
        with suppress(OSError), ExitStack() as held, socket.socket(socket.AF_UNIX) as link:
            link.connect(str(_take_turn(held)))


def variables(*, per_command: bool) -> dict[str, str]:
    return {k: v for k, v in os.environ.items() if bool(PER_COMMAND.fullmatch(k)) == per_command}


def fingerprint() -> str:
    """Of all that a process takes on at its start: code, environment, rights and limits."""
    import resource

    os.umask(umask := os.umask(0o077))
    installed = [Path(place) for place in sys.path if place.endswith("-packages")]
    files = [*installed, *PACKAGE.glob("*.py"), *_sources(PACKAGE)]
    return _digest(
        sorted((str(file), file.stat().st_ctime_ns) for file in files),
        sorted(variables(per_command=False).items()),
        (sys.version, _python_options(), umask, os.getgid(), os.getgroups(), os.nice(0)),
        [resource.getrlimit(kind) for name, kind in vars(resource).items() if "RLIMIT_" in name],
        sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else None,
        sorted(space.readlink() for space in Path("/proc/self/ns").glob("???")),
    )


def _wanted(argv: Sequence[str]) -> bool:
    if not hasattr(socket, "send_fds") or None in (sys.stdin, sys.stdout, sys.stderr):
        return False
    if not all(re.fullmatch("-[BEIOPsu]+", option) for option in _python_options()):
        return False  # Such as a profiler's or a debugger's, which is meant for this process.
    return not any(map(OWN_FILES.search, argv)) and float(_keep_warm() or "inf") > 0


def _keep_warm() -> str | None:
    """As `Settings` would find it, whose import takes longer than a warm command."""
    places: list[dict[str, str] | dict[str, str | None]] = [dict(os.environ)]
    if Path(".env").exists():
        from dotenv import dotenv_values

        if not Path(".env").is_file():
            return "0"  # A pipe, which can be read only once.
        places.append(dotenv_values(".env", encoding="utf-8-sig"))
    found = (v for place in places for k, v in place.items() if k.upper() == "BACKGLANCE_KEEP_WARM")
    return next(filter(None, found), None)


def _take_turn(held: ExitStack) -> Path:
    """The process's address, for this command alone. An OSError if another is using it."""
    import fcntl

    base = os.environ.get("XDG_RUNTIME_DIR") or os.environ.get("TMPDIR") or "/tmp"
    folder = Path(base, f"backglance-{os.geteuid()}")
    folder.mkdir(0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o077:
        raise PermissionError(f"{folder} is not private")
    address = folder / _digest(sys.prefix, PACKAGE)
    turn = held.enter_context(address.with_suffix(".lock").open("w"))
    fcntl.flock(turn, fcntl.LOCK_EX | fcntl.LOCK_NB)
    return address


def _reach(held: ExitStack) -> tuple[socket.socket, int]:
    """A line to a process that is free and up to date, and its id. Or else an OSError."""
    address, wanted = _take_turn(held), fingerprint()
    for anew in (False, True):
        if anew:
            _start(address)
        link = held.enter_context(socket.socket(socket.AF_UNIX))
        link.settimeout(GREETING_SECONDS)
        with suppress(FileNotFoundError, ConnectionError):
            link.connect(str(address))
            pid, _, offered = link.recv(100).decode().partition(" ")
            if offered == wanted:
                link.settimeout(None)
                return link, int(pid)
            if pid:
                link.shutdown(socket.SHUT_WR)
                link.recv(1)  # Until it has ended, so that there are never two.
    raise ConnectionError("no process came up")


def _start(address: Path) -> None:
    address.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(address))
        listener.listen()
        subprocess.Popen(
            [sys.executable, *_python_options(), PACKAGE / "app.py", SERVE],
            stdin=listener.fileno(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=variables(per_command=False),
            start_new_session=True,
        )


def _wait(link: socket.socket, pid: int) -> int:
    """The terminal's signals do not reach that process, so they are passed on."""

    def interrupt(*_: object) -> None:
        with suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGINT)

    def suspend(*_: object) -> None:
        # A third process wakes it, since this one may be killed in its sleep.
        script = f"kill -s STOP -- -{pid}; read line; kill -s CONT -- -{pid}"
        with subprocess.Popen(script, shell=True, stdin=subprocess.PIPE, start_new_session=True):
            signal.signal(signal.SIGTSTP, signal.SIG_DFL)
            signal.raise_signal(signal.SIGTSTP)
            signal.signal(signal.SIGTSTP, suspend)

    for number, handler in (signal.SIGINT, interrupt), (signal.SIGTSTP, suspend):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handler)
    with suppress(ConnectionError), link.makefile("rb") as replies:
        if code := replies.read():
            return code[0]
    raise BackglanceError(
        "The background process that ran this command died. What was watched is kept. "
        "Try again, or set BACKGLANCE_KEEP_WARM=0 to do without it."
    )


def _python_options() -> list[str]:
    return sorted({"-P", *sys.orig_argv[1 : -len(sys.argv)]})


def _sources(package: Path) -> Iterator[Path]:
    for marker in package.glob("*/__init__.py"):
        yield from (file for file in marker.parent.iterdir() if file.suffix in (".py", ".txt"))
        yield from _sources(marker.parent)


def _digest(*facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]
