"""What Chroma leaves on disk."""

import ctypes
import platform

import numpy as np
import pytest

from backglance.memory import chroma

CANARY = b"Z" * 64
M_PERTURB = -6


@pytest.fixture
def littered_heap():
    """Has malloc hand out memory full of the canary, as if a secret had been freed there."""
    if platform.libc_ver()[0] != "glibc":
        pytest.skip("needs glibc")
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(M_PERTURB, CANARY[0] ^ 0xFF)
    yield
    mallopt(M_PERTURB, 0)


# With few ids written often, the index is saved while most of its slots are still empty.
@pytest.mark.parametrize(("ids", "rounds"), [(5, 3), (60, 5), (250, 2)])
def test_a_store_holds_its_vectors_and_no_freed_memory(tmp_path, littered_heap, ids, rounds):
    names = [str(number) for number in range(ids)]
    vectors = np.random.default_rng(0).normal(size=(ids, 96))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    for _ in range(rounds):
        with chroma.embedded(tmp_path) as client:
            chroma.collection(client, "notes").upsert(names, vectors)
        assert not [p for p in tmp_path.rglob("*") if p.is_file() and CANARY in p.read_bytes()]
    with chroma.embedded(tmp_path) as client:
        found = chroma.collection(client, "notes").get(include=["embeddings"])
    np.testing.assert_allclose(
        found["embeddings"], vectors[list(map(int, found["ids"]))], atol=1e-6
    )
    assert len(found["ids"]) == ids


def test_an_older_store_is_cleaned_when_it_is_next_opened(tmp_path):
    with chroma.embedded(tmp_path) as client:
        chroma.collection(client, "notes").upsert("one", [[1.0, 0.0]])
    files = [*tmp_path.rglob("data_level0.bin"), *tmp_path.rglob("length.bin")]
    for path in files:
        path.write_bytes(path.read_bytes()[: -len(CANARY)] + CANARY)
    with chroma.embedded(tmp_path):
        pass
    assert [CANARY in path.read_bytes() for path in files] == [False, False]
