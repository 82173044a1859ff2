"""What an embedder takes seconds to work out from fixed texts, kept on disk."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np
from platformdirs import user_cache_path

from backglance.models.embedders import TextEmbedder, Vectors


def kept(embedder: TextEmbedder, inputs: object, make: Callable[[], Vectors]) -> Vectors:
    # A model is known by what it gives, since a folder's contents may change under one name.
    known_by = repr((embedder.texts(["sample"]).round(2).tolist(), inputs)).encode()
    path = user_cache_path("backglance") / f"{hashlib.sha256(known_by).hexdigest()[:24]}.npy"
    with suppress(OSError, ValueError, EOFError):
        stored: Vectors = np.load(path)
        return stored
    vectors = make()
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with NamedTemporaryFile(dir=path.parent, delete=False) as file:
            np.save(file, vectors)
        Path(file.name).replace(path)
    return vectors
