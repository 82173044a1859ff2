"""Questions read with the real text models."""

import json
from pathlib import Path

import pytest

from backglance.graph.small.planner import kind_of, understand
from backglance.models.bundle import Models
from backglance.settings import load_settings

pytestmark = pytest.mark.real_model

PHRASINGS = Path(__file__).parents[1] / "benchmarks/cases/tuned/phrasings.jsonl"


@pytest.fixture(scope="module")
def models():
    return Models(load_settings())


def test_kinds_are_read_in_five_languages(models):
    cases = list(map(json.loads, PHRASINGS.read_text(encoding="utf-8").splitlines()))[::2]
    read = [kind_of(models, case["question"]) == case["kind"] for case in cases]
    assert sum(read) >= 0.93 * len(read)


def test_another_language_gives_an_english_subject(models):
    contract = understand(models, "Quand arrive la voiture rouge ?")
    assert (contract.kind, contract.subject, contract.doubt) == ("when", "red car", "")


def test_the_reader_marks_an_answer_and_tells_when_there_is_none(models):
    passage = "We bake on Fridays. The oven must reach 230 degrees before the loaf goes in."
    marked = models.reader.mark("How hot must the oven be?", passage)
    assert passage[marked.start : marked.end] == "230 degrees" and marked.odds > 0
    assert models.reader.mark("Who repaired the oven?", passage).odds < 0
