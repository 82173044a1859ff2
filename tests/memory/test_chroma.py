"""What Chroma leaves on disk, and how its server is reached."""

import ctypes
import json
import platform
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from backglance.errors import InputError, StoreError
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


class Proxy(BaseHTTPRequestHandler):
    """A login and a path in front of just enough of a Chroma server to count collections."""

    def do_GET(self):
        login = self.headers["Authorization"]
        self.server.logins.add(login)
        known = {"id": str(uuid.uuid4()), "name": "default", "tenant": "default_tenant"}
        if self.path.endswith("identity"):
            known = {"user_id": "", "tenant": "default_tenant", "databases": ["default_database"]}
        code, body = 200, "7" if self.path.endswith("_count") else json.dumps(known)
        if not self.path.startswith("/memory/api/v2/"):
            code, body = 404, "No such path"
        elif self.server.fault == "hang":
            return self.server.over.wait()
        elif self.server.fault:
            code, body = self.server.fault, f"<h1>No\x1b[2J\nluck for {login}</h1>"
        self.send_response(code)
        self.end_headers()
        return self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def proxy():
    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server:
        server.fault, server.logins, server.over = None, set(), threading.Event()
        server.url = f"http://me:p%40ss@127.0.0.1:{server.server_port}/memory/"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.over.set()
        server.shutdown()
    chroma._connect.cache_clear()


def count_at(url):
    with chroma.server(url) as client:
        return client.count_collections()


@pytest.mark.parametrize(("user", "header"), [("me", "Basic bWU6cEBzcw=="), ("", "Bearer p@ss")])
def test_a_server_is_reached_by_its_login_and_path(proxy, user, header):
    assert count_at(proxy.url.replace("//me", f"//{user}")) == 7
    assert proxy.logins == {header}


@pytest.mark.parametrize("connected", [False, True])
@pytest.mark.parametrize(
    ("fault", "cause"),
    [(502, "HTTP 502: .*luck"), (401, "HTTP 401"), (200, "Cannot use"), ("hang", "timed out")],
)
def test_a_failing_server_gives_one_line_and_no_secret(proxy, monkeypatch, connected, fault, cause):
    if fault == "hang":
        monkeypatch.setattr(chroma, "CONNECT_SECONDS", 3 if connected else 0.2)
        monkeypatch.setattr(chroma, "REPLY_SECONDS", 3 if connected else 0.2)
    if connected:
        count_at(proxy.url)
    proxy.fault = fault
    with pytest.raises(StoreError, match=cause) as caught:
        count_at(proxy.url)
    assert str(caught.value).isprintable()
    assert not any(secret in str(caught.value) for secret in ("p%40ss", "p@ss", "bWU6"))


@pytest.mark.parametrize("url", ["127.0.0.1:8001", "http://127.0.0.1:port"])
def test_a_malformed_address_is_bad_input(url):
    with pytest.raises(InputError, match="chroma_url"):
        count_at(url)
