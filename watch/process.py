"""Process-wide choices, which a program makes and the library never does."""

import ctypes
import os
import platform
import sys

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8
OPEN_FILES = 10_000


def tune_process() -> None:
    """Flat RAM, quiet logs and enough files. Call it before starting threads or loading models."""
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    # Each searched source keeps its index open, and a Mac allows 256 files unless asked for more.
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(OPEN_FILES, hard)), hard))
    # glibc gives each thread a heap that never shrinks, and a watch has dozens of threads. Once
    # there are more than eight heaps, it has fixed its own limit and ignores ours.
    if platform.libc_ver()[0] == "glibc" and "MALLOC_ARENA_MAX" not in os.environ:
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_ARENA_MAX, 1)
        # Or the one heap would hand back, and fault in again, each of a model's large tensors.
        mallopt(M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(M_TRIM_THRESHOLD, 64 * 2**20)
