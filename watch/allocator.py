"""Keeping RAM flat over a long watch."""

import ctypes
import os
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8


def share_one_heap() -> None:
    """glibc gives each thread a heap that never shrinks, and a watch has dozens of threads.

    Call this early. Heaps that exist stay in use, and once there are more than eight, glibc has
    fixed its own limit and ignores ours.
    """
    if platform.libc_ver()[0] == "glibc" and "MALLOC_ARENA_MAX" not in os.environ:
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_ARENA_MAX, 1)
        # Or the one heap would hand back, and fault in again, each of a model's large tensors.
        mallopt(M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(M_TRIM_THRESHOLD, 64 * 2**20)
