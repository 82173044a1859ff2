"""What `Chat` sends to a server that behaves, and what it makes of the replies."""

import contextvars
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import TypedDict

import numpy as np
import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.graph import START, StateGraph
from pydantic import BaseModel

from backglance.errors import InputError, ModelUnavailableError
from backglance.models.chat import Chat, open_chat, user
from backglance.models.chat.gate import Gate
from backglance.models.identity import billions_in
from backglance.models.usage import Usage, metered
from backglance.settings import load_settings
from support.server import FakeServer, Odds, Status, ToolCall

RED = np.full((90, 160, 3), (220, 0, 0), np.uint8)
HELLO = [user("Hello")]


class Sighting(BaseModel):
    thing: str
    count: int = 1


@tool
def zoom(time: float) -> str:
    """Look closer."""
    return f"zoomed at {time}"


def test_the_address_alone_is_enough_with_or_without_v1():
    with FakeServer(lambda request: "Hi", model="big-27b", context=9000) as server:
        for url in (server.url, server.url + "/", server.url.removesuffix("/v1")):
            chat = server.chat(base_url=url)
            assert (chat.name, chat.context, chat.where) == ("big-27b", 9000, server.url)
            assert not chat.small
            assert chat.text(HELLO) == "Hi"


def test_an_unknown_or_ambiguous_model_lists_what_is_served():
    with FakeServer(None) as server:
        with pytest.raises(InputError, match=r"no model 'other'.*'fake-27b'"):
            server.chat(model="other")
        server.listing["data"].append({"id": "lora", "parent": "fake-27b"})
        assert server.chat().name == "fake-27b"
        server.listing["data"].append({"id": "second"})
        with pytest.raises(InputError, match=r"BACKGLANCE_MODEL.*'second'"):
            server.chat()


def test_an_alias_does_not_hide_a_small_model():
    with FakeServer(None) as server:
        server.listing = {"data": [{"id": "eyes", "root": "Qwen/Qwen3-VL-2B-Instruct"}]}
        assert server.chat().small


@pytest.mark.parametrize("url", ["127.0.0.1:8000", "ftp://127.0.0.1", "http://127.0.0.1:port"])
def test_a_malformed_address_is_bad_input(url):
    with pytest.raises(InputError, match="base_url"):
        open_chat(load_settings(base_url=url))


def test_secrets_stay_out_of_errors(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-another-server")
    with FakeServer(lambda request: Status(401, "Bad key sk-123\x1b[2J or hunter2")) as server:
        with pytest.raises(ModelUnavailableError):
            server.chat().text(HELLO)
        assert "another" not in server.requests[0].headers["Authorization"]

        chat = server.chat(base_url=server.url.replace("//", "//me:hunter2@"), api_key="sk-123")
        with pytest.raises(ModelUnavailableError, match="Bad key") as caught:
            chat.text(HELLO)
    assert chat.where == server.url
    assert not any(secret in str(caught.value) for secret in ("sk-123", "hunter2", "\x1b"))


@pytest.mark.parametrize(
    ("name", "billions"),
    [
        ("HuggingFaceTB/SmolVLM2-500M-Video-Instruct", 0.5),
        ("HuggingFaceTB/SmolVLM-Instruct", 2),
        ("qwen2.5vl:3b", 3),
        ("Qwen/Qwen3.5-0.8B", 0.8),
        ("Qwen/Qwen3-VL-30B-A3B-Instruct", 30),
        ("Qwen/Qwen3.6-27B-FP8", 27),
        ("mix-8x3B", 24),
        ("llava-2bit", None),
        ("long-context-1M", None),
        ("our-model", None),
    ],
)
def test_a_size_is_read_from_the_name(name, billions):
    assert billions_in(name) == billions


@pytest.mark.parametrize(("counted", "small"), [(409_000_000, True), (27_000_000_000, False)])
def test_the_servers_count_of_parameters_outweighs_the_name(counted, small):
    with FakeServer(None) as server:
        server.listing = {"data": [{"id": "eyes-7b", "meta": {"n_params": counted}}]}
        assert server.chat().small is small


@pytest.mark.parametrize("name", ["our-model", "llava:7b"])
@pytest.mark.parametrize(("reply", "small"), [("A van.", True), (ToolCall("search_memory"), False)])
def test_a_model_of_doubtful_size_is_tried_once(name, reply, small):
    with FakeServer(lambda request: reply, model=name) as server:
        assert server.chat().small is small
        server.requests.clear()
        assert server.chat().small is small
    assert server.requests == []


def test_a_request_holds_the_parts_in_order_and_the_schema():
    with FakeServer(lambda request: {"thing": "van", "count": 2}) as server:
        sighting = server.chat().parse([user("A", RED, "B")], Sighting, max_tokens=50)
    (request,) = server.requests
    assert sighting == Sighting(thing="van", count=2)
    assert request.parts[::2] == ["A", "B"]
    assert np.abs(request.parts[1].astype(int) - RED).max() < 4
    assert request.schema == "Sighting"
    assert request.body["response_format"]["json_schema"]["schema"]["required"] == [
        "thing",
        "count",
    ]
    assert (request.body["temperature"], request.body["max_tokens"], request.think) == (
        0,
        50,
        False,
    )


def test_thinking_gets_room_and_stays_out_of_the_reply():
    with FakeServer(lambda request: "Hmm, {maybe}.</think>\n\nA van.") as server:
        assert server.chat().text(HELLO, max_tokens=50, think=True) == "A van."
    assert server.requests[0].think
    assert server.requests[0].body["max_tokens"] > 2000


def test_odds_sum_variants_and_ignore_other_words():
    first = Odds({"A": 0.2, " A": 0.1, "B": 0.1, "An": 0.3, "a": 0.3})
    with FakeServer(lambda request: first) as server:
        assert server.chat().odds(HELLO, "ABC") == pytest.approx([0.75, 0.25, 0])
    assert server.requests[0].body["max_tokens"] == 1


@pytest.mark.parametrize("text", ["No", "no.", "**No**, not Yes", "The answer is No"])
def test_odds_without_logprobs_come_from_the_text(text):
    with FakeServer(lambda request: text, logprobs=False) as server:
        odds = server.chat().odds(HELLO, ["Yes", "No"])
    assert odds == [0, 1] and not odds.measured


def test_a_label_with_no_probability_behind_it_is_no_answer():
    def reply(request):
        return Odds(
            {"Yes": 0.7, "No": 0.3} if "only one" in request.text else {"So": 1, "No": 1e-8}
        )

    with FakeServer(reply) as server:
        odds = server.chat().odds(HELLO, ["Yes", "No"])
    assert odds == pytest.approx([0.7, 0.3]) and odds.measured


def test_json_that_quotes_the_tags_of_a_thought_is_no_thought():
    with FakeServer(lambda request: {"thing": "a slide: <think>hm</think>"}) as server:
        chat = server.chat()
        assert chat.parse(HELLO, Sighting).thing == "a slide: <think>hm</think>"
    assert not chat.dialect.known.lacks


@pytest.mark.parametrize(
    "reply",
    [
        ToolCall("zoom", {"time": 3}),
        '<tool_call>{"name": "zoom", "arguments": {"time": 3}}</tool_call>',
        "<tool_call><function=zoom>\n<parameter=time>\n3\n</parameter>\n</function></tool_call>",
    ],
)
def test_tool_calls_are_read_even_when_the_server_leaves_them_as_text(reply):
    with FakeServer(lambda request: reply) as server:
        (call,) = server.chat().call_tools(HELLO, [zoom]).tool_calls
    assert server.requests[0].tools == ["zoom"]
    assert zoom.invoke(call).content == "zoomed at 3.0"


@pytest.mark.parametrize(
    "broken",
    [
        ToolCall("zoom", "{time: oops"),
        '<tool_call>{"name": "zo',
        '<tool_call>{"name": "zoom", "arguments": [[1, 2]]}</tool_call>',
    ],
)
def test_an_unparseable_call_can_be_answered(broken):
    with FakeServer(lambda request: "Done" if request.messages[1:] else broken) as server:
        chat = server.chat()
        reply = chat.call_tools(HELLO, [zoom])
        (call,) = reply.invalid_tool_calls
        history = [*HELLO, reply, ToolMessage("Not JSON.", tool_call_id=call["id"])]
        assert chat.call_tools(history, [zoom]).text == "Done"
    (resent,) = server.requests[1].messages[1]["tool_calls"]
    assert (resent["id"], resent["function"]["arguments"]) == (call["id"], "{}")


def test_a_template_that_fails_on_a_tools_turns_gets_them_in_words():
    def reply(request):
        plain = all(message["content"] for message in request.messages)
        return "Done" if plain else Status(400, "list object has no element 0")

    called = AIMessage("", tool_calls=[{"id": "1", "name": "zoom", "args": {"time": 3}}])
    history = [*HELLO, called, ToolMessage("One frame.", tool_call_id="1"), user(RED)]
    with FakeServer(reply) as server:
        assert server.chat().call_tools(history, [zoom]).text == "Done"
    last = server.requests[-1]
    assert [message["role"] for message in last.messages] == ["user", "assistant", "user"]
    assert all(words in last.text for words in ("Look closer", '{"time": 3}', "One frame."))
    assert (len(last.images), last.tools) == (1, [])


def test_meters_nest_and_follow_a_copied_context():
    with FakeServer(lambda request: "two words") as server, ThreadPoolExecutor(4) as pool:
        chat = server.chat()
        with metered() as outer:
            chat.text(HELLO)
            with metered() as inner:
                ask = [user(RED, RED)]
                runs = [
                    pool.submit(contextvars.copy_context().run, chat.text, ask) for _ in range(8)
                ]
                assert all(run.result() for run in runs)
        chat.text(HELLO)
    assert (inner.model_calls, inner.images, inner.output_tokens) == (8, 16, 16)
    assert (outer.model_calls, outer.prompt_tokens) == (9, 16 * 64 + 1)
    assert outer.seconds > inner.seconds > 0
    assert (inner + Usage(images=1)).images == 17


def test_calls_overlap_up_to_the_limit():
    together = threading.Barrier(32, timeout=20)
    with FakeServer(lambda request: str(together.wait())) as server, ThreadPoolExecutor(64) as pool:
        chat = server.chat()
        list(pool.map(lambda _: chat.text(HELLO, background=True), range(64)))
    assert server.peak == 32


def test_a_question_goes_ahead_of_waiting_background_calls():
    release = threading.Event()
    with FakeServer(lambda request: str(release.wait(20))) as server, ThreadPoolExecutor(5) as pool:
        chat = server.chat(concurrency=1)
        for waiting, name in enumerate(["running", "first", "second", "question"]):
            pool.submit(chat.text, [user(name)], background=name != "question")
            while not server.requests or len(chat._gate._waiting) < waiting:
                time.sleep(0.001)
        release.set()
    assert [request.text for request in server.requests] == [
        "running",
        "question",
        "first",
        "second",
    ]


def test_only_a_question_takes_the_reserved_place():
    gate, entered = Gate(1, reserve=1), threading.Event()

    def observe():
        with gate.place(background=True):
            entered.set()

    with gate.place(background=True):
        threading.Thread(target=observe).start()
        assert not entered.wait(0.05)
        with gate.place(background=False):
            assert not entered.is_set()
    assert entered.wait(5)


def test_calls_work_in_a_graph_that_streams_messages():
    class State(TypedDict):
        odds: list[float]

    with FakeServer(lambda request: Odds({"Yes": 0.6, "No": 0.4})) as server, metered() as usage:
        chat = server.chat()
        graph = StateGraph(State).add_node(
            "ask", lambda _: {"odds": chat.odds(HELLO, ["Yes", "No"])}
        )
        stream = (
            graph.add_edge(START, "ask").compile().stream({}, stream_mode=["messages", "values"])
        )
        events = dict(stream)
    assert events["values"]["odds"] == pytest.approx([0.6, 0.4])
    assert events["messages"][0].text == "Yes"
    assert usage.output_tokens == 1


def test_any_langchain_model_can_be_wrapped():
    chat = Chat(FakeListChatModel(responses=['```json\n{"thing": "cat"}\n```', "B"]), "fake")
    assert chat.parse(HELLO, Sighting).thing == "cat"
    assert chat.odds(HELLO, "AB") == [0, 1]
