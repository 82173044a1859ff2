"""Limits the calls in flight, and lets a question go ahead of background work."""

import itertools
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Gate:
    def __init__(self, width: int, reserve: int = 0) -> None:
        """`reserve` is the number of further places that only foreground calls may take."""
        self._free = width
        self._reserve = reserve
        self._waiting: list[tuple[bool, int]] = []
        self._arrivals = itertools.count()
        self._changed = threading.Condition()

    @contextmanager
    def place(self, background: bool) -> Iterator[None]:
        floor = 0 if background else -self._reserve
        with self._changed:
            ticket = (background, next(self._arrivals))
            self._waiting.append(ticket)
            try:
                self._changed.wait_for(lambda: self._free > floor and ticket == min(self._waiting))
            finally:
                self._waiting.remove(ticket)
                self._changed.notify_all()
            self._free -= 1
        try:
            yield
        finally:
            with self._changed:
                self._free += 1
                self._changed.notify_all()
