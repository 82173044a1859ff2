"""A model server that misbehaves."""

import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from pydantic import BaseModel

from backglance.errors import ModelError, ModelUnavailableError
from backglance.models.chat import faults, user
from support.cameras import eventually
from support.server import CutOff, Drop, FakeServer, Hang, Raw, Status, overflow, too_many_images

ASK = [user("What is there?")]
COLOURS = [(r, g, b) for r in (60, 200) for g in (60, 200) for b in (60, 200)]
FRAMES = [np.full((360, 640, 3), colour, np.uint8) for colour in COLOURS]
LABELLED = [part for n, frame in enumerate(FRAMES) for part in (f"Frame {n}:", frame)]


class Things(BaseModel):
    names: list[str]


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(faults, "FIRST_WAIT", 0.001)
    monkeypatch.setattr(faults, "OUTAGE_SECONDS", 1000)  # It must not run out on a busy machine.


def in_turn(*replies):
    upcoming = iter(replies)
    return lambda request: next(upcoming)


def colours_in(request):
    pixels = np.concatenate([image[::4, ::4].reshape(-1, 3) for image in request.images])
    return [c for c in COLOURS if (np.abs(pixels - np.array(c)).max(axis=1) < 12).mean() > 0.03]


@pytest.mark.parametrize(
    "fault", [429, 500, 503, Drop(), Raw("<html>"), Raw('{"choices": []}'), ""]
)
def test_a_passing_fault_is_retried(fault):
    with FakeServer(in_turn(fault, fault, "A van.")) as server:
        assert server.chat().text(ASK) == "A van."


@pytest.mark.parametrize(
    ("fault", "tries"), [(500, 4), (Drop(), 4), (400, 1), ("", 3), (Hang(), 2)]
)
def test_a_lasting_fault_fails_one_call_within_a_bound(fault, tries):
    with FakeServer(lambda request: fault if "there" in request.text else "Fine.") as server:
        chat = server.chat(timeout=3 if isinstance(fault, Hang) else 20)
        with pytest.raises(ModelError) as caught:
            chat.text(ASK)
        assert caught.type is ModelError
        assert "\n" not in str(caught.value)
        assert sum("there" in request.text for request in server.requests) == tries
        assert chat.text([user("Next")]) == "Fine."


def test_retry_after_is_obeyed():
    with FakeServer(in_turn(Status(429, headers={"Retry-After": "1"}), "A van.")) as server:
        chat, start = server.chat(), time.monotonic()
        chat.text(ASK)
    assert time.monotonic() - start >= 1


def test_a_dead_server_fails_every_call_and_is_used_again_when_back(monkeypatch):
    with FakeServer(lambda request: "Back.") as server, ThreadPoolExecutor(32) as pool:
        chat = server.chat(concurrency=2)
        server.stop()
        with pytest.raises(ModelUnavailableError, match=re.escape(server.url)):
            server.chat()
        calls = [pool.submit(chat.text, ASK) for _ in range(32)]
        assert {type(call.exception()) for call in calls} == {ModelUnavailableError}
    with FakeServer(server.reply, port=server.server_port) as revived:
        with pytest.raises(ModelUnavailableError):
            chat.text(ASK)
        assert not revived.requests
        later = SimpleNamespace(monotonic=lambda: time.monotonic() + faults.OUTAGE_SECONDS)
        monkeypatch.setattr(faults, "time", later)
        assert chat.text(ASK) == "Back."


def test_a_server_that_fails_every_call_counts_as_down():
    with FakeServer(lambda request: 500) as server:
        chat, errors = server.chat(concurrency=4), []
        for _ in range(30):
            with pytest.raises(ModelError) as caught:
                chat.text(ASK)
            errors.append(caught.type)
    assert errors == [ModelError] * 8 + [ModelUnavailableError] * 22
    assert len(server.requests) == 9 * 4


def test_a_model_that_cannot_see_is_unavailable():
    with FakeServer(lambda request: too_many_images(0)) as server:
        chat = server.chat()
        with pytest.raises(ModelUnavailableError, match="0 image"):
            chat.text([user(FRAMES[0])])


@pytest.mark.parametrize("spent", [CutOff(), CutOff("Let me think about"), ""])
def test_thinking_that_leaves_no_reply_is_switched_off(spent):
    with FakeServer(lambda request: spent if request.think else "A van.") as server:
        assert server.chat().text(ASK, think=True) == "A van."
    assert [request.think for request in server.requests] == [True, False]


def test_a_model_that_always_thinks_is_given_room():
    with FakeServer(lambda r: "B" if r.body["max_tokens"] > 1000 else CutOff()) as server:
        assert server.chat().odds(ASK, "AB") == [0, 1]
        server.requests.clear()
        assert server.chat().odds(ASK, "AB") == [0, 1]
    assert len(server.requests) == 1


def test_a_thought_that_never_ends_is_never_an_answer():
    with FakeServer(lambda request: CutOff("No, wait, let me look again at")) as server:
        chat = server.chat()
        for ask in (lambda: chat.text(ASK), lambda: chat.odds(ASK, ["Yes", "No"])):
            with pytest.raises(ModelError, match="thoughts and no answer"):
                ask()


def test_a_reply_that_is_only_long_is_kept():
    with FakeServer(lambda r: CutOff("A van is") if "there" in r.text else "Four.") as server:
        chat = server.chat()
        assert [chat.text(ASK), chat.text(ASK)] == ["A van is"] * 2
    assert len(server.requests) == 3


def test_cut_off_json_gets_more_tokens():
    def reply(request):
        return {"names": ["van"]} if request.body["max_tokens"] > 60 else CutOff('{"names": ["va')

    with FakeServer(reply) as server:
        assert server.chat().parse(ASK, Things, max_tokens=20).names == ["van"]


def test_looping_json_gets_a_penalty_and_no_more_tokens():
    loop = CutOff('{"names": [' + '"a van", ' * 40)
    with FakeServer(in_turn(loop, "Four.", {"names": ["a van"]})) as server:
        assert server.chat().parse(ASK, Things).names == ["a van"]
    first, _, second = (request.body for request in server.requests)
    assert second["frequency_penalty"] > first.get("frequency_penalty", 0)
    assert second["max_tokens"] == first["max_tokens"]


def test_json_of_the_wrong_shape_is_explained_and_never_accepted():
    with FakeServer(lambda request: {"names": 3}) as server:
        chat = server.chat()
        with pytest.raises(ModelError, match=r"does not fit Things \(names"):
            chat.parse(ASK, Things)
    assert '"properties"' in server.requests[-1].text


def test_a_reply_that_names_no_label_is_an_error_and_not_a_guess():
    with FakeServer(lambda request: "Perhaps") as server:
        chat = server.chat()
        with pytest.raises(ModelError, match="none of Yes, No"):
            chat.odds(ASK, ["Yes", "No"])


@pytest.mark.parametrize(
    "field",
    ["chat_template_kwargs", "reasoning_effort", "top_logprobs", "max_tokens", "temperature"],
)
def test_a_field_that_the_server_refuses_is_left_out_for_a_day(field, monkeypatch):
    with FakeServer(
        lambda r: Status(400, f"Unknown: {field}") if field in r.body else "B"
    ) as server:
        assert server.chat().odds(ASK, "AB") == [0, 1]
        server.requests.clear()
        assert server.chat().odds(ASK, "AB") == [0, 1]
        assert len(server.requests) == 1
        monkeypatch.setattr("backglance.models.chat.dialect.KEPT_SECONDS", 0)
        server.chat().odds(ASK, "AB")
    assert field in server.requests[1].body


def test_a_refusal_with_another_cause_teaches_nothing():
    with FakeServer(lambda r: Status(400, "No talk of temperature or tools.")) as server:
        chat = server.chat()
        with pytest.raises(ModelError, match="No talk of"):
            chat.text(ASK)
    assert not chat.dialect.known.lacks


@pytest.mark.parametrize("otherwise", ["A van.", Status(400, "response_format is not supported")])
def test_a_schema_that_is_not_enforced_is_put_in_the_prompt_from_then_on(otherwise):
    def reply(request):
        refused = request.schema and isinstance(otherwise, Status)
        return {"names": []} if '"properties"' in request.text and not refused else otherwise

    with FakeServer(reply) as server:
        server.chat().parse(ASK, Things)
        server.requests.clear()
        assert server.chat().parse(ASK, Things).names == []
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "fault",
    [
        Raw('[{"error": {"code": 400, "message": "Its own words"}}]', 400),
        Raw('{"error": "Its own words"}', 400),
        Raw('{"error": {"message": "Provider error", "metadata": {"raw": "Its own words"}}}', 400),
        Raw('{"error": {"code": 400, "message": "Its own words"}}'),
        Raw("Its own\n\x07words", 400),
    ],
)
def test_an_error_carries_the_servers_words(fault):
    with (
        FakeServer(lambda request: fault) as server,
        pytest.raises(ModelError, match=r"HTTP 400: Its own words\.$"),
    ):
        server.chat().text(ASK)


@pytest.mark.parametrize(
    "fault",
    [
        Status(402, "Add credits, or ask for fewer max_tokens"),
        Raw(json.dumps({"error": {"message": "Add credits", "code": "insufficient_quota"}}), 429),
        Raw(
            '[{"error": {"message": "Add credits", "details": ["RequestsPerDayPerProject"]}}]', 429
        ),
        Status(429, "Add credits", {"Retry-After": "7200"}),
    ],
)
def test_no_credit_stops_every_call_at_once(fault):
    with FakeServer(lambda request: fault) as server:
        chat = server.chat()
        for _ in range(5):
            with pytest.raises(ModelUnavailableError, match="Add credits"):
                chat.text(ASK)
    assert len(server.requests) == 1


def test_a_rate_limit_slows_the_calls_and_loses_none(caplog):
    first_call = cache(time.monotonic)

    def reply(request):
        if first_call() + 0.5 > time.monotonic() or server.in_flight > 2:
            return Status(429, "Too fast")
        return time.sleep(0.01) or "A van."

    with FakeServer(reply) as server, ThreadPoolExecutor(16) as pool:
        chat = server.chat()
        assert list(pool.map(chat.text, [ASK] * 32)) == ["A van."] * 32
    assert 32 < len(server.requests) < 3 * 32
    assert ["Too fast" in record.message for record in caplog.records] == [True]


def test_a_rate_limit_that_never_lifts_stops_the_calls(monkeypatch):
    monkeypatch.setattr(faults, "LONGEST_LIMIT", 0.3)
    with (
        FakeServer(lambda r: 429) as server,
        pytest.raises(ModelUnavailableError, match="outlasts"),
    ):
        server.chat().text(ASK)
    assert len(server.requests) < 12


@pytest.mark.benchmark
def test_a_server_that_takes_one_call_at_a_time_is_sent_few():
    turn = threading.Lock()

    def reply(request):
        if not turn.acquire(timeout=1):  # By then the caller has left the queue.
            return Drop()
        time.sleep(0.06)
        turn.release()
        return "A van."

    with FakeServer(reply) as server, ThreadPoolExecutor(32) as pool:
        chat = server.chat(timeout=1)
        assert list(pool.map(chat.text, [ASK] * 32)) == ["A van."] * 32
    assert chat._gate.width < 12


def test_a_server_that_lists_its_models_and_answers_nothing_is_reported(monkeypatch, caplog):
    monkeypatch.setattr(faults, "LONG_SILENCE", 0.1)
    with FakeServer(lambda request: Hang()) as server:
        with pytest.raises(ModelUnavailableError, match="answered no call in"):
            server.chat(timeout=0.6).text(ASK)
        eventually(lambda: len(server.requests) == 2)
    assert ["it hangs" in record.message for record in caplog.records] == [True]


@pytest.mark.parametrize("limit", [1, 3, 7])
def test_too_many_images_are_tiled_and_the_limit_is_remembered(limit):
    with FakeServer(lambda r: too_many_images(limit) if r.images[limit:] else "Seen.") as server:
        chat = server.chat()
        for _ in range(2):
            chat.text([user(*LABELLED[:6]), user(*LABELLED[6:], "Which?")])
    fitted = server.requests[-1]
    assert (chat.max_images, len(fitted.images), len(server.requests)) == (limit, limit, 3)
    assert colours_in(fitted) == COLOURS
    assert re.findall(r"Frame (\d)", fitted.text) == list("01234567")
    assert "Frame 1:\n[tile 2 in the next picture]" in fitted.text


@pytest.mark.parametrize("cost", [lambda image: image[..., 0].size / 1024, lambda image: 256])
def test_overflow_shrinks_images_keeps_the_text_and_is_remembered(cost):
    def reply(request):
        return overflow(1200) if sum(map(cost, request.images)) > 1200 else "Seen."

    with FakeServer(reply) as server:
        chat, ask = server.chat(), [user("note " * 100, *LABELLED)]
        chat.text(ask)
        tries = len(server.requests)
        chat.text(ask)
    assert (chat.context, len(server.requests)) == (1200, tries + 1)
    assert colours_in(server.requests[-1]) == COLOURS
    assert "note " * 100 in server.requests[-1].text


@pytest.mark.parametrize("filler", ["word ", "字"])
def test_overflow_of_text_cuts_the_middle(filler):
    with FakeServer(lambda r: overflow(2000) if len(r.text) > 2000 else "Read.") as server:
        server.chat().text([user(f"Rules. {filler * 30000} Question?", FRAMES[0])])
    fitted = server.requests[-1]
    assert re.fullmatch(
        r"Rules\..{300,}cut to fit.{300,}Question\?\s+To fit, .*text was cut.*",
        fitted.text,
        re.DOTALL,
    )
    assert len(fitted.images) == 1


def test_a_prompt_that_leaves_no_room_for_the_reply_is_cut():
    def reply(request):
        return CutOff('{"na') if len(request.text) > 3600 else {"names": []}

    with FakeServer(reply, context=1000) as server:
        assert server.chat().parse([user("word " * 790)], Things, max_tokens=100).names == []


def test_a_request_that_never_fits_fails_within_a_bound():
    with FakeServer(lambda request: overflow(100)) as server:
        chat = server.chat()
        with pytest.raises(ModelError, match="maximum context length"):
            chat.text([user(*LABELLED)])
    assert len(server.requests) == 6


def test_a_frozen_server_is_noticed_long_before_the_timeout(monkeypatch):
    monkeypatch.setattr("backglance.models.server.CONNECT_SECONDS", 1)
    with FakeServer(lambda request: Hang()) as server:
        chat = server.chat(timeout=12)
        server.shutdown()  # The port still accepts, and nothing answers.
        with pytest.raises(ModelUnavailableError, match="only busy, raise BACKGLANCE_TIMEOUT"):
            chat.text(ASK)


def test_a_slow_server_that_still_lists_its_models_is_waited_for():
    with FakeServer(lambda request: time.sleep(1.5) or "A van.") as server:
        assert server.chat(timeout=12).text(ASK) == "A van."
        assert len(server.requests) == 1
