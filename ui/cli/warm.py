"""The warm process: it runs the commands that `handover.py` sends, and keeps their models."""

import gc
import json
import os
import select
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from backglance.ui.cli import terminal
from backglance.ui.cli.handover import fingerprint, variables

if TYPE_CHECKING:
    from backglance.models.bundle import Kept, Models

POLL_SECONDS, THREAD_SECONDS = 0.5, 0.2
LASTING_CACHES = ("backglance.models.runtime",)  # The loaded models are on the device it chose.


class WarmProcess:
    """Its standard input is the listening socket. `run` gives a command's exit code."""

    def __init__(self, run: Callable[[Sequence[str]], int]) -> None:
        self._run, self._greeting = run, f"{os.getpid()} {fingerprint()}".encode()
        self._listener = socket.socket(fileno=os.dup(0))
        self._kept: Kept = {}
        self._memories: set[Path] = set()
        self._idle_seconds = POLL_SECONDS

    def serve(self) -> int:
        signal.signal(signal.SIGINT, signal.default_int_handler)  # Its starter may ignore that.
        terminal.lend_models = self._lend
        _release()
        while self._called():
            if not self._answer(self._listener.accept()[0]):
                return 0  # As any command's process ends.
            _drop_caches()
        os._exit(0)  # Nothing is open, and Python would take seconds over the models.

    def _called(self) -> bool:
        """False once it is time to go. The models may hold traces of a memory that is deleted."""
        end = time.monotonic() + self._idle_seconds
        while (left := end - time.monotonic()) > 0:
            calling, _, _ = select.select([self._listener], [], [], min(left, POLL_SECONDS))
            if not all(map(Path.exists, self._memories)):
                break
            if calling:
                return True
        return False

    def _answer(self, link: socket.socket) -> bool:
        """Whether the process can go on. If not, the caller waits for it to end."""
        try:
            link.sendall(self._greeting)
            _, descriptors, _, _ = socket.recv_fds(link, 1, 4)
            with link.makefile("rb") as lines:
                argv, environment = json.loads(lines.readline())
        except OSError, ValueError:
            os._exit(0)
        done, code = threading.Event(), 1
        guard = threading.Thread(target=_end_with_caller, args=(link, done), daemon=True)
        guard.start()
        try:
            _adopt(descriptors, environment)
            code = self._run(argv)
        finally:  # A traceback still goes to the caller's stderr.
            link.sendall(bytes([code]))
        others = set(threading.enumerate()) - {guard, threading.current_thread()}
        if others:
            time.sleep(THREAD_SECONDS)
        if code == terminal.INTERRUPTED or any(thread.is_alive() for thread in others):
            self._listener.close()
            return False
        _release()
        done.set()
        with link, suppress(OSError):
            link.shutdown(socket.SHUT_RDWR)
            guard.join()
        return True

    @contextmanager
    def _lend(self, overrides: dict[str, Any]) -> Iterator[Models]:
        from backglance.memory.catalog import store_folder
        from backglance.models.bundle import reusing
        from backglance.settings import load_settings

        settings = load_settings(**overrides)
        self._idle_seconds, sources = settings.keep_warm, store_folder(settings, "")
        self._memories.update(sources.glob("*/"))
        try:
            with reusing(self._kept, settings) as models:
                yield models
        finally:
            self._memories.update(sources.glob("*/"))


def _end_with_caller(link: socket.socket, done: threading.Event) -> None:
    with suppress(OSError):
        link.recv(1)
    if not done.is_set():
        os.killpg(os.getpid(), signal.SIGKILL)


def _adopt(descriptors: Sequence[int], environment: dict[str, str]) -> None:
    """Take on three standard streams, a working directory, and a command's own variables."""
    *streams, folder = descriptors
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    os.fchdir(folder)
    for descriptor in set(descriptors):
        os.close(descriptor)
    for name in variables(per_command=True):
        del os.environ[name]
    os.environ.update(environment)
    # Python's own remember whether their first file could seek.
    sys.stdin = open(0, encoding=sys.stdin.encoding, closefd=False)  # noqa: SIM115
    sys.stdout = open(1, "w", encoding=sys.stdout.encoding, closefd=False)  # noqa: SIM115


def _release() -> None:
    with suppress(OSError):
        sys.stdout.flush()
    _adopt([os.open(os.devnull, os.O_RDWR)] * 3 + [os.open("/", os.O_RDONLY)], {})
    sys.stderr.flush()  # What a closed pipe refused is not for the next caller.


def _drop_caches() -> None:
    """What a module works out or warns of once for each process, it does once for each command."""
    for name, module in list(sys.modules.items()):
        if name.startswith("backglance.") and name not in LASTING_CACHES:
            for value in list(vars(module).values()):
                if hasattr(type(value), "cache_clear") and value.__module__ == name:
                    value.cache_clear()
    gc.collect()
