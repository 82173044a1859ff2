"""What one server's model accepts. A request asks for the best, and gives up what is refused."""

import hashlib
import re
import threading
import time
import uuid
from collections.abc import Sequence
from collections.abc import Set as AbstractSet
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from langchain_core.messages import BaseMessage
from pydantic import BaseModel, Field

from backglance.models.messages import schema_in_words, tools_in_words, with_note

Feature = Literal[
    "chat_template_kwargs",
    "thinking with tools",
    "no reasoning",
    "low reasoning",
    "20 logprobs",
    "logprobs",
    "max_tokens",
    "temperature",
    "frequency_penalty",
    "strict schemas",
    "schemas",
    "tools",
    "enforced schemas",  # These three are never refused: replies show that they are lacking.
    "greedy thinking",
    "not thinking",
]
# The words by which a refusal names each feature. Of two with the same words, the first goes first.
REFUSALS: dict[Feature, str] = {
    "chat_template_kwargs": r"chat_template_kwargs",
    "thinking with tools": r"tools with reasoning",
    "no reasoning": r"reasoning|think",
    "low reasoning": r"reasoning|think",
    "20 logprobs": r"top_logprobs",
    "logprobs": r"logprob",
    "max_tokens": r"max_tokens",
    "temperature": r"temperature",
    "frequency_penalty": r"penalty",
    "strict schemas": r"strict|schema|response.format",
    "schemas": r"schema|response.format|json mode|structured.output",
    "tools": r"\btool|function.call|thought.signature",
}
THINKING_TEMPERATURE = 0.6  # Greedy thinking runs in circles.
KEPT_SECONDS = 24 * 3600  # Servers get upgraded, and restarted with other flags.


@dataclass
class Request:
    messages: Sequence[BaseMessage]
    options: dict[str, Any] = field(default_factory=dict)
    uses: set[Feature] = field(default_factory=set)

    def blamed(self, refusal: str) -> Feature | None:
        """The feature that is named first, since a refusal may go on to suggest another."""
        places = {
            feature: found.start()
            for feature, words in REFUSALS.items()
            if feature in self.uses and (found := re.search(words, refusal, re.IGNORECASE))
        }
        # A chat template that knows no tools fails on their turns, in words of its own.
        unnamed: Feature | None = "tools" if _has_results(self.messages) else None
        return min(places, key=places.__getitem__, default=unnamed)


def _has_results(messages: Sequence[BaseMessage]) -> bool:
    return any(message.type == "tool" for message in messages)


class Known(BaseModel):
    lacks: frozenset[Feature] = frozenset()
    since: float = Field(default_factory=time.time)
    calls_tools: bool | None = None  # Never expires: it chooses the profile, which keys the notes.


class Dialect:
    def __init__(self, folder: Path | None, model: str) -> None:
        """With a folder, what is learned outlasts the process."""
        self._file = folder and folder / f"{hashlib.sha256(model.encode()).hexdigest()[:16]}.json"
        self._lock = threading.Lock()
        self.known = Known()
        if self._file:
            with suppress(OSError, ValueError):  # It can all be learned again.
                self.known = Known.model_validate_json(self._file.read_bytes())
        if time.time() - self.known.since > KEPT_SECONDS:
            self.known = Known(calls_tools=self.known.calls_tools)

    def lacks(self, feature: Feature) -> bool:
        return feature in self.known.lacks

    def learn(self, lacks: AbstractSet[Feature] = frozenset(), **facts: bool) -> None:
        with self._lock:
            self._keep(self.known.model_copy(update={"lacks": self.known.lacks | lacks, **facts}))

    def forget(self) -> None:
        with self._lock:
            self._keep(Known())

    def _keep(self, known: Known) -> None:
        changed, self.known = known != self.known, known
        if changed and self._file:
            with suppress(OSError):
                self._file.parent.mkdir(parents=True, exist_ok=True)
                partial = self._file.with_name(uuid.uuid4().hex)
                partial.write_text(known.model_dump_json())
                partial.replace(self._file)

    def write(
        self,
        messages: Sequence[BaseMessage],
        wanted: dict[str, Any],
        limit: int,
        think: bool = False,
        without: AbstractSet[Feature] = frozenset(),
    ) -> Request:
        """The request that comes nearest to what is wanted."""
        lacks, uses = self.known.lacks | without, set[Feature]()

        def has(feature: Feature) -> bool:
            uses.update({feature} - lacks)
            return feature not in lacks

        # In `extra_body`, LangChain neither renames `max_tokens` (Ollama knows no other name)
        # nor parses the JSON itself, which would lose the text and the reason it ended.
        extra: dict[str, Any] = {"max_tokens": limit} if has("max_tokens") else {}
        options: dict[str, Any] = {"max_tokens": limit, "extra_body": extra}
        tools = wanted.get("tools", [])
        if tools or _has_results(messages):
            if not has("tools"):
                messages = tools_in_words(messages, tools)
            elif tools:
                options["tools"], think = tools, think and has("thinking with tools")
        if has("chat_template_kwargs"):
            extra["chat_template_kwargs"] = {"enable_thinking": think}
        if not think and (has("no reasoning") or has("low reasoning")):
            extra["reasoning_effort"] = "none" if "no reasoning" in uses else "low"
        if has("temperature"):
            thinks = "greedy thinking" in lacks and (think or "not thinking" in lacks)
            options["temperature"] = THINKING_TEMPERATURE if thinks else 0
        if "frequency_penalty" in wanted and has("frequency_penalty"):
            options["frequency_penalty"] = wanted["frequency_penalty"]
        if "logprobs" in wanted and has("logprobs"):
            options.update(logprobs=True, top_logprobs=20 if has("20 logprobs") else 5)
        if named := wanted.get("json_schema"):
            strict = {"strict": True} if has("strict schemas") else {}
            if has("schemas"):
                extra["response_format"] = {"type": "json_schema", "json_schema": named | strict}
            if lacks & {"strict schemas", "enforced schemas"}:
                messages = with_note(messages, schema_in_words(named["schema"]))
        return Request(messages, options, uses)
