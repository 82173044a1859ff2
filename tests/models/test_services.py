"""The product against a mock of each server that people use."""

import numpy as np
import pytest

from backglance import Backglance
from backglance.errors import ModelUnavailableError
from backglance.models.chat import user
from backglance.models.chat.fitting import losses
from backglance.settings import load_settings
from support.fakes import describe, fake_models
from support.server import FakeServer, ToolCall
from support.services import SERVICES, service
from support.stories import story

FRAME = np.full((288, 512, 3), 90, np.uint8)
YES_OR_NO = [user(FRAME, "Is it grey? Answer Yes or No.")]


def searching(request):
    """It sees the squares, and searches once before it answers."""
    first_turn = not any(message["role"] == "assistant" for message in request.messages)
    if request.tools and first_turn:
        return ToolCall("search_memory", {"query": "red"})
    return describe(request)


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    return story(tmp_path_factory.mktemp("film") / "film.mp4", ["red", "blue"], each=2)


@pytest.mark.parametrize("name", ["vllm-thinking", "vllm-no-tools", "ollama", "openai", "gemini"])
def test_an_address_is_enough_to_watch_and_answer(name, film):
    with service(name, searching) as server:
        models = fake_models(settings=load_settings(**server.settings))
        library = Backglance(models=models, **server.settings)
        video = library.open(film)
        report, answer = video.watch(), video.ask("Is there a red square?")
        told = str(video.recap())
    assert (library.profile, report.failed_calls, report.gaps) == ("capable", 0, [])
    assert answer.status == "answered" and "red" in answer.text and answer.citations
    assert "search_memory" in str(server.requests[-1].messages[1])
    assert "square" in told and "hurry" not in told + answer.text
    assert models.chat.dialect.lacks("tools") == (name == "vllm-no-tools")


@pytest.mark.parametrize("name", SERVICES)
def test_short_calls_are_right_and_once_learned_are_sent_once(name):
    with service(name, lambda request: "Yes") as server:
        chat = server.chat(**server.settings)
        assert chat.text(YES_OR_NO, max_tokens=32) == "Yes"
        assert chat.odds(YES_OR_NO, ["Yes", "No"]) == [1, 0]
        server.requests.clear()
        odds = chat.odds(YES_OR_NO, ["Yes", "No"])
    assert (odds, len(server.requests)) == ([1, 0], 1)
    assert odds.measured == (name not in ("lm-studio", "openai", "openrouter", "gemini"))


def test_a_model_that_thinks_is_not_decoded_greedily():
    with service("ollama", lambda request: "Yes") as server:
        chat = server.chat()
        for think in (True, True, False):
            chat.text([user("Well?")], think=think)
    assert [request.body["temperature"] for request in server.requests] == [0, 0.6, 0]


@pytest.mark.parametrize(
    ("context", "parts", "fits"),
    [
        (4096, ["Rules. " * 50, *[FRAME] * 9, "Which?"], False),
        (4096, ["Rules. " * 900, *[FRAME] * 3, "Which?"], False),  # Only the text would go.
        (4096, ["Transcript. " * 3000, "Which?"], False),
        (4096, ["Rules. " * 50, FRAME, FRAME, "Which?"], True),
        (32768, ["Rules. " * 50, *[FRAME] * 40, "Which?"], False),
        (32768, ["Rules. " * 50, *[FRAME] * 16, "Which?"], True),
    ],
)
def test_no_reply_is_used_of_a_prompt_whose_front_was_dropped(context, parts, fits, caplog):
    with service("ollama", lambda r: "Read.", context=context, always_thinks=True) as server:
        chat = server.chat()
        with losses() as lost:
            assert chat.text([user(*parts)]) == "Read."
        server.requests.clear()
        assert chat.text([user(*parts)]) == "Read."
    assert [request.whole for request in server.requests] == [True]
    assert bool(lost) == ("OLLAMA_CONTEXT_LENGTH" in caplog.text) == (not fits)
    assert 0.5 * context <= chat.context <= context or (fits and chat.context == 32768)


def test_a_context_that_is_not_listed_is_learned_from_a_refusal():
    with service("lm-studio", lambda request: "Read.", context=4096) as server:
        chat = server.chat()
        with losses() as lost:
            chat.text([user(*[FRAME] * 2, "Which?")])
        assert not lost
        assert chat.text([user(*[FRAME] * 9, "Which?")]) == "Read."
    assert chat.context == 4096


def test_a_server_with_no_model_says_so():
    with FakeServer(None) as server, pytest.raises(ModelUnavailableError, match="serves no model"):
        server.listing = {"data": None}
        server.chat()
