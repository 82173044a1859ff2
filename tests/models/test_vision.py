"""The embedders and the detector."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from backglance.models.detector import Detection, Detector, distinct
from backglance.models.embedders import ImageEmbedder, TextEmbedder
from backglance.settings import Settings

DEFAULTS = Settings.model_construct()


@pytest.fixture(scope="module")
def embedder():
    return ImageEmbedder(DEFAULTS.image_embedder)


def discs(colour, *centres):
    image = np.full((360, 640, 3), 235, np.uint8)
    for centre in centres:
        cv2.circle(image, centre, 60, colour, -1, cv2.LINE_AA)
    return image


def test_empty_input_loads_no_model():
    unloadable = ImageEmbedder("./no/such/model")
    assert len(unloadable.images([])) == len(unloadable.texts([])) == 0
    assert Detector("./no/such/model", unloadable).detect(discs(0), [" "]) == []


def test_only_second_boxes_on_one_object_are_removed():
    rider = Detection("person", (0.2, 0.1, 0.4, 0.7), 0.9)
    bicycle = Detection("bicycle", (0.15, 0.3, 0.45, 0.9), 0.8)
    neighbour = Detection("person", (0.33, 0.1, 0.53, 0.7), 0.7)
    synonym = Detection("man", (0.2, 0.11, 0.4, 0.7), 0.6)
    group = Detection("person", (0.2, 0.1, 0.53, 0.7), 0.5)
    faint = Detection("person", (0.8, 0.1, 0.9, 0.3), 0.1)
    everything = [faint, group, synonym, neighbour, bicycle, rider]
    assert distinct(everything) == [rider, bicycle, neighbour]


@pytest.mark.real_model
def test_pictures_match_their_descriptions(embedder):
    pictures = embedder.images([discs((220, 0, 0), (320, 180)), discs((0, 0, 220), (320, 180))])
    texts = embedder.texts(["A Red Circle", "a blue circle", "a horse in a field"])
    logits = embedder.logits(pictures @ texts.T)
    assert np.linalg.norm(pictures, axis=1) == pytest.approx(1, abs=1e-4)
    assert logits.argmax(axis=1).tolist() == [0, 1]
    assert logits[:, 2].max() < -10 < logits.diagonal().min()


@pytest.mark.real_model
def test_sentences_match_across_languages_and_threads():
    model = TextEmbedder(DEFAULTS.text_embedder)
    texts = ["a red car", "一辆红色的汽车", "soup " * 900, "a red car"]
    with ThreadPoolExecutor(2) as pool:
        vectors, backwards = pool.map(model.texts, [texts, texts[::-1]])
    assert np.array_equal(vectors, backwards[::-1])
    _, translated, unrelated, same = vectors @ vectors[0]
    assert unrelated < 0.4 < 0.8 < translated < same == pytest.approx(1, abs=1e-4)


@pytest.mark.real_model
def test_objects_are_found_by_free_text_name(embedder):
    image = discs((220, 0, 0), (160, 90), (480, 270))
    found = Detector(DEFAULTS.detector, embedder).detect(image, ["elephant", "red circle"])
    assert [one.name for one in found] == ["red circle"] * 2
    boxes = np.array(sorted(one.box for one in found)) * [640, 360, 640, 360]
    assert boxes == pytest.approx(np.array([[100, 30, 220, 150], [420, 210, 540, 330]]), abs=12)


@pytest.mark.real_model
def test_a_closed_set_detector_takes_names_that_are_not_its_labels(embedder):
    clip = Path(__file__).parents[3] / "shared/footage/clips/three-water-bottles.mp4"
    if not clip.exists():
        pytest.skip("needs real footage")
    with av.open(clip) as file:
        frame = next(frame for frame in file.decode(video=0) if frame.time >= 5)
    detector = Detector("facebook/detr-resnet-50", embedder)
    found = detector.detect(frame.to_ndarray(format="rgb24"), ["hammer", "water bottle"])
    assert [one.name for one in found] == ["water bottle"] * 3
