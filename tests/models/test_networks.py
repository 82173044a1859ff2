"""The 8-bit networks of a CPU, against the full ones that a GPU runs."""

import json
import subprocess
import sys

import numpy as np
import pytest

from backglance.errors import InputError, ModelUnavailableError
from backglance.models.embedders import ImageEmbedder, TextEmbedder
from backglance.models.networks import Network
from backglance.models.owl import Owl
from backglance.models.runtime import pretrained
from backglance.settings import Settings
from support.fakes import scene

DEFAULTS = Settings.model_construct()
TEXTS = ["a red square", "Who took the <b>parcel</b> at 5:30, and/or why?"]

pytestmark = pytest.mark.real_model


@pytest.fixture
def both(monkeypatch):
    def run(work):
        exported = work()
        monkeypatch.setattr("backglance.models.networks.on_cpu", lambda: False)
        return exported, work()

    return run


def test_eight_bits_keep_the_vectors_of_a_stored_memory_comparable(both):
    def embed():
        model = ImageEmbedder(DEFAULTS.image_embedder)
        return np.vstack([model.images([scene("red")]), model.texts(TEXTS)])

    exported, full = both(embed)
    assert not np.array_equal(exported, full)
    assert (exported * full).sum(axis=1).min() > 0.99


def test_eight_bits_find_the_same_box(both):
    def best():
        found = Owl(DEFAULTS.detector).detect(scene("red"), ["a photo of a red square"], 0.0)
        _, box, score = max(found, key=lambda one: one[2])
        return [*box, score]

    exported, full = both(best)
    assert exported == pytest.approx(full, abs=0.05)


def test_a_vector_does_not_depend_on_what_shares_its_batch():
    alone = TextEmbedder(DEFAULTS.text_embedder).texts(["a red car"])
    together = TextEmbedder(DEFAULTS.text_embedder).texts(["a red car", "a blue sky", *TEXTS])
    assert together[0] == pytest.approx(alone[0], abs=1e-6)


def test_descriptions_get_the_tokens_that_the_model_was_trained_on():
    model, own = (
        ImageEmbedder(DEFAULTS.image_embedder),
        pretrained("AutoTokenizer", DEFAULTS.image_embedder),
    )
    texts = [*TEXTS, "word " * 99]
    expected = own(texts, padding="max_length", max_length=64, truncation=True).input_ids
    assert [model._tokens(text).ids for text in texts] == expected


def test_a_cpu_runs_every_default_model_without_torch():
    code = """
import sys, numpy
from backglance.models.bundle import Models
from backglance.models.chat import user
from backglance.settings import load_settings
models, image = Models(load_settings(device="cpu")), numpy.zeros((90, 160, 3), "uint8")
models.image_embedder.images([image]), models.text_embedder.texts(["a"])
models.detector.detect(image, ["van"]), models.reranker.scores("a", ["b"])
models.chat.odds([user(image, "Is it dark? Answer Yes or No.")], ["Yes", "No"])
print(*{"torch", "transformers"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


def test_a_model_without_weights_is_bad_input(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "bert"}))
    with pytest.raises(InputError, match=r"cannot be prepared: .*model\.safetensors"):
        Network(str(tmp_path), "Sentences")()


def test_a_damaged_export_is_reported_and_removed(tmp_path, monkeypatch):
    (folder := tmp_path / "export").mkdir()
    (folder / "model.onnx").write_text("cut short")
    monkeypatch.setattr("backglance.models.networks.exported", lambda *_: folder)
    with pytest.raises(ModelUnavailableError, match="made anew"):
        Network("any", "Sentences")()
    assert not folder.exists()
