import hashlib
import json
import logging
import os
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from huggingface_hub import constants

from backglance.errors import InputError, ModelUnavailableError
from backglance.models.runtime import Lazy, converted, fetch, pretrained

COMMIT = "a" * 40
MODELS = {
    "maker/new": ["config.json", "model.safetensors", "pytorch_model.bin", "onnx/config.json"],
    "maker/old": ["config.json", "pytorch_model.bin", "tf_model.h5"],
    "maker/gguf": ["config.json", "model.gguf"],
}


class Hub(BaseHTTPRequestHandler):
    """The three requests of a download. Each file holds its own name."""

    def do_GET(self):
        self.server.requests.append(self.path)
        parts = self.path.partition("?")[0].removeprefix("/api/models").split("/")
        name, action, file = "/".join(parts[1:3]), parts[3], "/".join(parts[5:])
        if name not in MODELS:
            return self.send_error(404)
        listing = [
            {"type": "file", "path": path, "size": len(path), "oid": digest(path)}
            for path in MODELS[name]
        ]
        replies = {"revision": json.dumps({"id": name, "sha": COMMIT}), "tree": json.dumps(listing)}
        body = replies.get(action, file).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", digest(file))
        self.end_headers()
        return self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


def digest(text):
    return hashlib.sha1(text.encode()).hexdigest()


def files(folder):
    return {path.name for path in Path(folder).iterdir()}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        yield server
        server.shutdown()


def test_a_download_is_announced_and_a_cached_model_asks_nothing(hub, caplog):
    caplog.set_level(logging.INFO, logger="backglance")
    folder = fetch("maker/new")
    hub.requests.clear()
    assert fetch("maker/new") == folder
    assert hub.requests == []
    assert caplog.text.count("Downloading maker/new") == 1


@pytest.mark.parametrize(
    ("name", "weights"), [("maker/new", "model.safetensors"), ("maker/old", "pytorch_model.bin")]
)
def test_one_copy_of_the_weights_is_taken(hub, name, weights):
    assert files(fetch(name)) == {"config.json", weights}


@pytest.mark.parametrize("missing", ["config.json", "model.safetensors"])
def test_a_half_finished_download_is_completed(hub, missing):
    link = Path(fetch("maker/new")) / missing
    link.resolve().unlink()
    link.unlink()
    assert (Path(fetch("maker/new")) / missing).read_text() == missing


@pytest.mark.parametrize("name", ["maker/unknown", "maker/gguf", "./no/such/folder"])
def test_an_unusable_name_is_bad_input(hub, name):
    with pytest.raises(InputError, match=name):
        fetch(name)


def test_a_hub_that_is_down_is_not_blamed_on_the_name(hub):
    hub.shutdown()
    hub.server_close()
    with pytest.raises(ModelUnavailableError, match="maker/new"):
        fetch("maker/new")


@pytest.mark.slow
def test_a_folder_without_a_model_is_bad_input(tmp_path):
    with pytest.raises(InputError, match="cannot be loaded"):
        pretrained("AutoConfig", str(tmp_path))


def test_a_conversion_is_made_once_for_each_version_and_never_left_half_done(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.utils._cache_assets.HF_ASSETS_CACHE", tmp_path / "assets")
    source = tmp_path / "model"
    source.mkdir()
    (source / "weights").touch()

    def fill_the_disk(source, target):
        target.mkdir()
        raise OSError("No space left on device")

    with pytest.raises(ModelUnavailableError, match="No space left"):
        converted(source, "copy", fill_the_disk)
    first = converted(source, "copy", shutil.copytree)
    assert files(first) == {"weights"}
    assert converted(source, "copy", fill_the_disk) == first
    os.utime(source / "weights", (0, 0))
    assert converted(source, "copy", shutil.copytree) != first


@pytest.mark.slow
def test_loading_leaves_transformers_as_loud_as_it_was(tmp_path):
    from transformers.utils import logging as logs

    def hook(bar, args, kwargs):
        return bar(*args, **kwargs)

    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    level, before = logs.get_verbosity(), logs.set_tqdm_hook(hook)
    logs.set_verbosity_warning()
    pretrained("AutoConfig", str(tmp_path))
    after = logs.get_verbosity(), logs.set_tqdm_hook(before)
    logs.set_verbosity(level)
    assert after == (logging.WARNING, hook)


def test_many_threads_share_one_load():
    model = Lazy(lambda: time.sleep(0.05) or object())
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda _: model(), range(8)))) == 1
