"""Knowing a file by its content."""

import hashlib
from functools import lru_cache
from pathlib import Path

import xxhash

from backglance.errors import InputError

ID_LENGTH = 24


def stamp_of(path: Path) -> str:
    """A cheap mark that changes whenever the file is written, even if its date is put back."""
    try:
        status = path.stat()
    except OSError as error:
        raise InputError(f"{path.name} cannot be read: {error.strerror}.") from error
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def content_id(path: Path) -> str:
    """A hash of every byte, worked out once per process while the file stays as it is."""
    return _hash(path, stamp_of(path))


def path_id(path: Path) -> str:
    return xxhash.xxh3_128_hexdigest(bytes(path))[:ID_LENGTH]


@lru_cache(maxsize=4096)
def _hash(path: Path, stamp: str) -> str:
    try:
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, xxhash.xxh3_128)
    except OSError as error:
        raise InputError(f"{path.name} cannot be read: {error.strerror}.") from error
    return digest.hexdigest()[:ID_LENGTH]
