"""Reads a reply as text, JSON, odds or tool calls."""

import json
import math
import re
import uuid
import zlib
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.output_parsers.openai_tools import make_invalid_tool_call
from pydantic import BaseModel, ValidationError

from backglance.models.messages import END_OF_THOUGHT, schema_in_words

# With less than this behind all the labels together, the model was about to say something else.
LEAST_PROBABILITY = 0.05

TOOL_CALL = re.compile(r"<tool_call>(.*?)(?:</tool_call>|$)", re.DOTALL)
XML_FUNCTION = re.compile(r"<function=([^>]+)>(.*)</function>", re.DOTALL)
XML_PARAMETER = re.compile(r"<parameter=([^>]+)>\s*(.*?)\s*</parameter>", re.DOTALL)


class BadReplyError(Exception):
    """A reply that cannot be used. `advice` is added to the prompt of the next try."""

    def __init__(self, problem: str, advice: str = "") -> None:
        super().__init__(problem)
        self.advice = advice


class ShapelessReplyError(BadReplyError):
    """A reply that no server would give which enforces the schema."""


class Odds(list[float]):
    """A probability for each label. Unless `measured`, it is only a 1 for the label in the text."""

    measured = True


def said(reply: AIMessage) -> str:
    """The reply's text, without the thoughts that a server with no reasoning parser leaves in."""
    return reply.text.rpartition(END_OF_THOUGHT)[2].partition("<think>")[0].strip()


def was_cut_off(reply: AIMessage) -> bool:
    return reply.response_metadata.get("finish_reason") == "length"


def has_thought(reply: AIMessage) -> bool:
    """In the text, in a field of its own, or only on the bill. JSON may quote the tags."""
    text = reply.text.lstrip()
    tagged = text.startswith("<think>") or (END_OF_THOUGHT in text and text[0] != "{")
    written = tagged and text.partition(END_OF_THOUGHT)[0].removeprefix("<think>").strip()
    usage: Any = reply.usage_metadata or {}
    billed = usage.get("output_token_details", {}).get("reasoning")
    return bool(written or billed or reply.additional_kwargs.get("reasoning_content"))


def tokens_of(reply: AIMessage) -> tuple[int, int]:
    """How many were read, and how many written."""
    usage: Any = reply.usage_metadata or {}  # From a cache, it may hold only a cost.
    return usage.get("input_tokens", 0), usage.get("output_tokens", 0)


def is_looping(reply: AIMessage) -> bool:
    tail = reply.text.encode()[-600:]
    return len(tail) > 4 * len(zlib.compress(tail))


def read_text(reply: AIMessage) -> str:
    if not (text := said(reply)):
        raise BadReplyError("an empty reply", "Reply now, briefly.")
    return text


def json_schema(schema: type[BaseModel]) -> dict[str, Any]:
    """Every field is required: left optional, constrained decoding tends to skip it."""
    root = schema.model_json_schema()
    for node in (root, *root.get("$defs", {}).values()):
        if "properties" in node:
            node.update(required=list(node["properties"]), additionalProperties=False)
            for field in node["properties"].values():
                field.pop("default", None)  # A strict schema may have none.
    return {"name": schema.__name__, "schema": root}


def read_json[T: BaseModel](reply: AIMessage, schema: type[T]) -> T:
    text = reply.text if reply.text.lstrip().startswith("{") else read_text(reply)
    try:
        # A server that ignores the schema may put a code fence around the object.
        return schema.model_validate_json(text[text.find("{") : text.rfind("}") + 1])
    except ValidationError as error:
        if was_cut_off(reply):
            advice = "Keep the JSON short: few items, few words, nothing repeated."
            raise BadReplyError("JSON that was cut off", advice) from None
        first = error.errors()[0]
        problem = f"{'.'.join(map(str, first['loc']))} {first['msg']}".strip()
        advice = f"{schema_in_words(schema.model_json_schema())}\nAvoid this: {problem}"
        kind = (
            ShapelessReplyError if first["type"] in ("json_invalid", "missing") else BadReplyError
        )
        raise kind(f"JSON that does not fit {schema.__name__} ({problem})", advice) from None


def read_odds(reply: AIMessage, labels: list[str]) -> Odds:
    chances = [0.0] * len(labels)
    for candidate in _first_step(reply):
        if (index := _label_index(candidate["token"], labels)) is not None:
            chances[index] += math.exp(candidate["logprob"])
    if sum(chances) >= LEAST_PROBABILITY:
        return Odds(chance / sum(chances) for chance in chances)
    text = said(reply)
    named = [i for i, label in enumerate(labels) if label in re.findall(r"\w+", text)]
    chosen = _label_index(next(iter(text.split()), ""), labels)
    if chosen is None and (len(named) != 1 or was_cut_off(reply)):
        advice = f"Reply with only one of: {', '.join(labels)}."
        raise BadReplyError(f"none of {', '.join(labels)}", advice)
    odds = Odds(float(i == (named[0] if chosen is None else chosen)) for i in range(len(labels)))
    odds.measured = False
    return odds


def _first_step(reply: AIMessage) -> list[dict[str, Any]]:
    """The likeliest tokens at the first visible step of the answer."""
    steps = (reply.response_metadata.get("logprobs") or {}).get("content") or []
    tokens = [step["token"].strip() for step in steps]
    if END_OF_THOUGHT in tokens:
        start = tokens.index(END_OF_THOUGHT) + 1
    elif has_thought(reply) or (any(tokens) and not said(reply)):
        return []  # Nothing shows where the thought ends.
    else:
        start = 0
    visible = [step for step in steps[start:] if step["token"].strip(" \n*(")] or steps[start:]
    return (visible[0].get("top_logprobs") or visible[:1]) if visible else []


def _label_index(token: str, labels: list[str]) -> int | None:
    """The one label that a reply starting with `token` would spell."""
    word = token.strip(" \n\t*().,:\"'▁Ġ")
    if word in labels:
        return labels.index(word)
    if len(word) < 2:  # "a" is not option A, nor is "N" surely "No".
        return None
    begun = [i for i, label in enumerate(labels) if label.lower().startswith(word.lower())]
    return begun[0] if len(begun) == 1 else None


def read_tool_calls(reply: AIMessage) -> AIMessage:
    """The reply with its calls, including those left in the text as `<tool_call>` blocks."""
    calls, invalid = list(reply.tool_calls), list(reply.invalid_tool_calls)
    for written in TOOL_CALL.findall(said(reply)):
        raw = {
            "id": f"call_{uuid.uuid4().hex[:12]}",
            "function": {"name": "", "arguments": written},
        }
        try:
            name, arguments = _written_call(written)
            calls.append(
                {"name": name, "args": arguments, "id": str(raw["id"]), "type": "tool_call"}
            )
        except (ValueError, KeyError, TypeError) as error:
            invalid.append(make_invalid_tool_call(raw, f"Not a valid tool call: {error}"))
    if not calls and not invalid:
        read_text(reply)
    content = TOOL_CALL.sub("", said(reply)).strip()
    return reply.model_copy(
        update={"content": content, "tool_calls": calls, "invalid_tool_calls": invalid}
    )


def _written_call(written: str) -> tuple[str, dict[str, Any]]:
    """A name and arguments, from Hermes-style JSON or Qwen's XML."""
    if function := XML_FUNCTION.search(written):
        return function[1], {
            name: json.loads(value) if value.startswith(("[", "{")) else value
            for name, value in XML_PARAMETER.findall(function[2])
        }
    call = json.loads(written)
    name, arguments = str(call["name"]), dict(call.get("arguments", {}))
    if not all(isinstance(key, str) for key in arguments):  # `dict` takes any list of pairs.
        raise TypeError("its arguments have no names")
    return name, arguments
