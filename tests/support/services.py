"""Mocks of the servers that people use. Each puts its documented behaviour before a model."""

import json
from contextlib import contextmanager

from backglance.models.messages import is_image
from support.server import FakeServer, Raw, Request, Status, ToolCall, complete

THOUGHT = "No hurry, so let me look at this step by step and think it over. " * 8
SIGNATURE = {"google": {"thought_signature": "c2lnbmVk"}}


def limit_of(request):
    return request.body.get("max_tokens") or request.body.get("max_completion_tokens") or 10**6


def completion(request, model, logprobs=True, thought=None):
    """`thought` is where the model's thinking goes: "text", "field" or "bill"."""
    body = complete(request, model(request), logprobs and not thought)
    choice, words = body["choices"][0], THOUGHT.split()
    message = choice["message"]
    if thought and limit_of(request) <= len(words):
        message = choice["message"] = {"role": "assistant", "content": ""}
        choice["finish_reason"], words = "length", words[: limit_of(request)]
    elif thought == "text":
        words.append("</think>")
    if thought == "text":
        message["content"] = " ".join([*words, message["content"] or ""])
        if request.body.get("logprobs"):
            steps = [{"token": word, "logprob": -0.1} for word in message["content"].split()]
            choice["logprobs"] = {"content": [step | {"top_logprobs": [step]} for step in steps]}
    elif thought == "field":
        message["reasoning"] = " ".join(words)
    elif thought == "bill":
        body["usage"]["completion_tokens_details"] = {"reasoning_tokens": len(words)}
    return body


def ok(body):
    return Raw(json.dumps(body))


def calls_in(message):
    return message.get("tool_calls") or []


def vllm_thinking(request, model):
    """A Thinking model with no reasoning parser. A schema binds it from the first token."""
    return ok(completion(request, model, thought=None if request.schema else "text"))


def vllm_without_tool_flags(request, model):
    if request.tools:
        return Status(400, '"auto" tool choice requires --enable-auto-tool-choice to be set')
    if "You may call these tools" not in request.text or request.schema:
        return model(request)
    request.tools = ["search_memory", "answer"]
    reply = model(request)
    if not isinstance(reply, ToolCall):
        return reply
    return f"<tool_call>{json.dumps({'name': reply.name, 'arguments': reply.args})}</tool_call>"


def cost(block):
    return 1024 if is_image(block) else len(block["text"]) // 4


def ollama(request, model, context=32768, always_thinks=False):
    """It drops parts from the front until the rest fits, and says nothing."""
    assert "max_tokens" in request.body
    seen = Request(request.body, request.headers)
    while sum(map(cost, seen.blocks)) > context and seen.blocks[1:]:
        seen.blocks.pop(0)
    request.whole = len(seen.blocks) == len(request.blocks)
    if not request.whole:
        model = lambda _: "The front was dropped."  # noqa: E731
    thinks = always_thinks or request.body.get("reasoning_effort") != "none"
    body = completion(seen, model, thought="field" if thinks else None)
    body["usage"]["prompt_tokens"] = min(sum(map(cost, seen.blocks)), context)
    return ok(body)


def lm_studio(request, model, context=32768):
    if sum(map(cost, request.blocks)) > context:
        error = f"The model is loaded with context length of only {context} tokens."
        return Raw(json.dumps({"error": error}), 400)
    body = completion(request, model, logprobs=False)
    body["usage"]["prompt_tokens"] = sum(map(cost, request.blocks))
    return ok(body)


def llama_cpp(request, model):
    thought = "field" if request.think else None
    return Raw(
        json.dumps(completion(request, model, thought=thought)).replace(
            '"reasoning"', '"reasoning_content"'
        )
    )


def openai_reasoning(request, model):
    body = request.body
    shape = body.get("response_format", {}).get("json_schema", {})
    refusals = {
        "Unknown parameter: 'chat_template_kwargs'.": "chat_template_kwargs" in body,
        "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.": "max_tokens" in body,
        "'temperature' does not support 0 with this model.": "temperature" in body,
        "'reasoning_effort' does not support 'none'.": body.get("reasoning_effort") == "none",
        "Invalid schema: 'default' is not permitted.": '"default":' in json.dumps(shape),
    }
    if refusal := next((text for text, applies in refusals.items() if applies), None):
        return Status(400, refusal)
    if "logprobs" in body:
        return Status(403, "You are not allowed to request logprobs from this model")
    if limit_of(request) <= len(THOUGHT.split()):
        return Status(400, "Could not finish: max_tokens or model output limit was reached.")
    if shape and not shape.get("strict"):
        return "Here is what I see, in prose."
    return ok(completion(request, model, thought="bill"))


def openrouter(request, model):
    if request.body.get("reasoning_effort") == "none":
        return Status(400, "Reasoning is mandatory for this endpoint and cannot be disabled.")
    if "max_completion_tokens" in request.body:
        error = {"message": "Provider error", "metadata": {"raw": "max_completion_tokens"}}
        return ok({"error": error | {"code": 400}})
    return ok(completion(request, model, thought="field"))


def gemini(request, model):
    body = request.body
    calls = [calls_in(message)[0] for message in request.messages if calls_in(message)]
    refusals = {
        'Unknown name "chat_template_kwargs": Cannot find field.': "chat_template_kwargs" in body,
        "Logprobs is not enabled for this model": "logprobs" in body,
        "Thinking cannot be turned off.": body.get("reasoning_effort") == "none",
        "Function call is missing a thought_signature in functionCall parts.": any(
            call.get("extra_content") != SIGNATURE or len(call["id"]) > 40 for call in calls
        ),
    }
    if refusal := next((text for text, applies in refusals.items() if applies), None):
        return Raw(json.dumps([{"error": {"code": 400, "message": refusal}}]), 400)
    reply = completion(request, model, thought="unreported")
    for call in calls_in(reply["choices"][0]["message"])[:1]:
        call["extra_content"] = SIGNATURE
    return ok(reply)


# Each one's behaviour, what it lists, and the name that a user must give.
SERVICES = {
    "vllm-thinking": (vllm_thinking, [{"id": "VL-8B-Thinking", "max_model_len": 32768}], None),
    "vllm-no-tools": (vllm_without_tool_flags, [{"id": "VL-8B", "max_model_len": 32768}], None),
    "ollama": (ollama, [{"id": "vl:27b"}], None),
    "lm-studio": (lm_studio, [{"id": "text-embedding-nomic"}, {"id": "vl-8b"}], None),
    "llama.cpp": (llama_cpp, [{"id": "m.gguf", "meta": {"n_ctx": 32768, "n_params": 8e9}}], None),
    "openai": (openai_reasoning, [{"id": "gpt"}, {"id": "whisper"}], "gpt"),
    "openrouter": (openrouter, [{"id": "a/vl", "context_length": 128000}, {"id": "b"}], "a/vl"),
    "gemini": (gemini, [{"id": "models/flash"}, {"id": "models/pro"}], "flash"),
}


@contextmanager
def service(name, model, **options):
    """The running mock, whose `settings` are all that a user would set."""
    behave, listed, chosen = SERVICES[name]
    with FakeServer(lambda request: behave(request, model, **options)) as server:
        server.listing = {"data": listed}
        server.url += "beta/openai" * (name == "gemini")
        server.settings = {"base_url": server.url} | ({"model": chosen} if chosen else {})
        yield server
