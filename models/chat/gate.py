"""Limits the calls in flight, and lets a question go ahead of background work."""

import itertools
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Gate:
    """It narrows by half when the server is overloaded, and widens step by step when it is not."""

    def __init__(self, width: int, reserve: int = 0) -> None:
        """`reserve` is the number of further places that only foreground calls may take."""
        self.width = self._widest = float(width)
        self._taken = 0
        self._reserve = reserve
        self._waiting: list[tuple[bool, int]] = []
        self._arrivals = itertools.count()
        self._changed = threading.Condition()

    @contextmanager
    def place(self, background: bool) -> Iterator[int]:
        """Gives the number of calls in flight, with this one."""
        spare = 0 if background else self._reserve
        with self._changed:
            ticket = (background, next(self._arrivals))
            self._waiting.append(ticket)
            try:
                self._changed.wait_for(
                    lambda: self._taken < int(self.width) + spare and ticket == min(self._waiting)
                )
            finally:
                self._waiting.remove(ticket)
                self._changed.notify_all()
            self._taken = crowd = self._taken + 1
        try:
            yield crowd
        finally:
            with self._changed:
                self._taken -= 1
                self._changed.notify_all()

    def narrow(self, crowd: int) -> None:
        """`crowd` calls at once were too many."""
        with self._changed:
            self.width = max(min(self.width, crowd / 2), 1)

    def widen(self) -> None:
        with self._changed:
            self.width = min(self.width + 1 / self.width, self._widest)
            self._changed.notify_all()
