"""Embeddings of fixed word lists, kept on disk since they take seconds to make."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np
from platformdirs import user_cache_path

from backglance.models.embedders import TextEmbedder, Vectors


def kept_vectors(embedder: TextEmbedder, texts: Sequence[str]) -> Vectors:
    # A model is known by what it gives, since a folder's contents may change under one name.
    known_by = repr((embedder.texts(["sample"]).round(2).tolist(), texts)).encode()
    path = user_cache_path("backglance") / f"{hashlib.sha256(known_by).hexdigest()[:24]}.npy"
    with suppress(OSError, ValueError, EOFError):
        kept: Vectors = np.load(path)
        return kept
    vectors = embedder.texts(texts)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with NamedTemporaryFile(dir=path.parent, delete=False) as file:
            np.save(file, vectors)
        Path(file.name).replace(path)
    return vectors
