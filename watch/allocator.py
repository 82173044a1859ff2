"""Keeping RAM flat over a long watch."""

import ctypes
import os
import platform

M_ARENA_MAX = -8


def share_one_heap() -> None:
    """glibc gives each thread a heap that never shrinks, and a watch has dozens of threads."""
    if platform.libc_ver()[0] == "glibc" and "MALLOC_ARENA_MAX" not in os.environ:
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)
