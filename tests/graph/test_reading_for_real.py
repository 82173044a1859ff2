"""Questions read with the real text models."""

import json
from pathlib import Path

import pytest

from backglance import Backglance
from backglance.graph.small.planner import kind_of, understand
from backglance.graph.small.translation import Translation
from backglance.models.bundle import Models
from backglance.settings import load_settings
from support.fakes import fake_models
from support.stories import cycle, story
from support.talks import write_subtitles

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


BAKING = [
    "<v Baker>Today we are baking a plain white loaf.",
    "<v Baker>Start with strong flour, water, yeast and salt.",
    "<v Baker>The oven must reach 230 degrees before the loaf goes in.",
    "<v Baker>My mum taught me this recipe when I was ten.",
    "<v Baker>I would not recommend margarine.",
    "<v Guest>Imagine a cat sleeping under the table.",
]


@pytest.fixture(scope="module")
def talk(models, tmp_path_factory):
    path = story(tmp_path_factory.mktemp("talk") / "talk.mp4", cycle(6))
    write_subtitles(path, BAKING)
    real = {"text_embedder": models.text_embedder, "reranker": models.reranker}
    fakes = fake_models(judge=models.judge, **real)
    return Backglance(models=fakes, profile="small", home=path.parent / "home").open(path)


@pytest.mark.parametrize(
    ("question", "status", "words"),
    [
        ("How hot must the oven be?", "answered", "230 degrees"),
        ("Who repaired the oven?", "unsure", ""),
        ("How much does the flour cost?", "unsure", ""),
        ("When does she mention her mother?", "answered", "0:15 to 0:19"),
        ("What does she say about her mother?", "answered", "My mum"),
        ("Does she mention football?", "not_found", "No."),
        ("Does she never mention football?", "not_found", "nothing said"),
        ("Does she recommend margarine?", "answered", "not recommend"),
        ("Should I use margarine?", "answered", "not recommend"),
        ("Explain the oven", "answered", "230 degrees"),
        ("Is the flour organic?", "unsure", ""),
        ("Does she mention yeast at all?", "answered", "Yes."),
        ("How much does she say the rent is?", "unsure", ""),
        ("Does anyone say margarine?", "answered", "Yes."),
        ("Does the guest mention a cat?", "answered", "Yes."),
        ("Does the guest mention the oven?", "unsure", ""),
        ("Is there a cat in the video?", "unsure", ""),
        ("What was the oven's heat last year?", "unsure", ""),
    ],
)
def test_words_are_firm_only_where_they_answer_in_whatever_wording(talk, question, status, words):
    answer = talk.ask(question, quick=True)
    assert answer.status == status and words in answer.text
    assert "not recommend" not in words or not answer.text.startswith("Yes.")
    assert " never " not in question or not answer.text.startswith("No.")


def test_a_doubtful_translation_is_firm_only_if_a_passage_bears_it_out(talk, monkeypatch):
    for english, status in [("how hot oven", "answered"), ("who oven repair", "unsure")]:
        doubtful = Translation(english, 0.5)
        monkeypatch.setattr("backglance.graph.small.planner.translate", lambda *_, t=doubtful: t)
        answer = talk.ask("Quelle température doit atteindre le four ?", quick=True)
        assert answer.status == status and ("misread" in answer.text) == (status == "unsure")
