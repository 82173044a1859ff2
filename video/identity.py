"""Knowing a file by its content."""

import os
from functools import lru_cache
from pathlib import Path

import xxhash

from backglance.errors import InputError

ID_LENGTH = 24
_CHUNK, _BLOCK, _BLOCKS = 2**20, 4096, 16


def stamp_of(path: Path | os.DirEntry[str]) -> str:
    """A cheap mark that changes whenever the file is written, even if its date is put back."""
    try:
        status = path.stat()
    except OSError as error:
        raise InputError(f"{path.name} cannot be read: {error.strerror}.") from error
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def size_in(stamp: str) -> int:
    return int(stamp.partition(":")[0] or 0)


def content_id(path: Path, size: int | None = None) -> str:
    """A hash of every byte, or of the first `size`. It is worked out once per process."""
    stamp = stamp_of(path)
    return _hash(path, stamp, 0, size_in(stamp) if size is None else size, _CHUNK, _CHUNK)


def sample_id(path: Path, size: int) -> str:
    """A hash of blocks from the later half of the first `size` bytes.

    A recorder leaves those alone as it writes on, though it may rewrite the header.
    """
    return _hash(path, stamp_of(path), size // 2, size, max(size // 2 // _BLOCKS, _BLOCK), _BLOCK)


def path_id(path: Path) -> str:
    return xxhash.xxh3_128_hexdigest(bytes(path))[:ID_LENGTH]


@lru_cache(maxsize=4096)
def _hash(path: Path, stamp: str, start: int, end: int, step: int, block: int) -> str:
    digest = xxhash.xxh3_128()
    try:
        with path.open("rb") as file:
            for offset in range(start, end, step):
                file.seek(offset)
                digest.update(file.read(min(block, end - offset)))
    except OSError as error:
        raise InputError(f"{path.name} cannot be read: {error.strerror}.") from error
    return digest.hexdigest()[:ID_LENGTH]
