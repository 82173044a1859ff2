"""What the engines share: replies that are greedy, and constrained where JSON is asked for."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import Any

import llguidance
import numpy as np
from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import AIMessage
from numpy.typing import NDArray
from tokenizers import Tokenizer

from backglance.errors import ModelError
from backglance.models.embedded.prompt import PendingCall, Prompter
from backglance.models.messages import END_OF_THOUGHT, images_in

# More than a server gives, since it is free here and a small model may rank a label low.
TOP_TOKENS = 200
# Free whitespace lets a model spend all its tokens on blank lines. With none at all, it must
# open each value with a token that it rarely saw there, and writes nonsense.
JSON_SPACING: Any = {"whitespace_flexible": False, "key_separator": ": ", "item_separator": ", "}


class Draft:
    """One call's reply, as it grows token by token."""

    def __init__(self, engine: Engine, call: PendingCall) -> None:
        self.call = call
        self.prompt = engine.prompter.render(call.messages, call.options)
        self.images = images_in(call.messages)
        self.prompt_ids = engine.tokenize(self)
        self.tokens: list[int] = []
        self.ended: str | None = None
        self._engine = engine
        self._steps: list[dict[str, Any]] = []
        self._thinking = self.prompt.rstrip().endswith("<think>")
        self._grammar = engine.grammar(call.options.get("response_format"))
        self._limit = min(
            call.options.get("max_tokens", 512), engine.context - len(self.prompt_ids)
        )
        if self._limit < 1:
            raise ContextOverflowError(f"The maximum context length is {engine.context} tokens")

    def extend(self, logits: NDArray[Any]) -> int:
        """Choose the next token. A finished draft repeats its last, to fill its row of a batch."""
        if self.ended:
            return self.tokens[-1]
        scores = logits.astype(np.float32)
        decode = partial(self._engine.tokenizer.decode, skip_special_tokens=False)
        if penalty := self.call.options.get("frequency_penalty"):
            scores -= penalty * np.bincount(self.tokens, minlength=len(scores))
        grammar = None if self._thinking else self._grammar
        if grammar:
            allowed = np.frombuffer(grammar.compute_logit_bias(), np.uint8)[: len(scores)]
            scores[allowed == 0] = -np.inf
        token = int(scores.argmax())
        self.tokens.append(token)
        if grammar:
            grammar.consume_token(token)
        if self.call.options.get("logprobs"):
            ids = np.argsort(-scores, kind="stable")[: 1 if self._thinking else TOP_TOKENS]
            values = scores[ids] - np.logaddexp.reduce(scores, dtype=float)
            top = [
                {"token": decode([id_]), "logprob": value}
                for id_, value in zip(ids.tolist(), values.tolist(), strict=True)
            ]
            self._steps.append({**top[0], "top_logprobs": top})
        self._thinking = self._thinking and decode([token]) != END_OF_THOUGHT
        if token in self._engine.stop_tokens or (grammar and grammar.is_stopped()):
            self.ended = "stop"
        elif len(self.tokens) >= self._limit:
            self.ended = "length"
        return token

    def deliver(self) -> None:
        read, written = len(self.prompt_ids), len(self.tokens)
        text = self._engine.tokenizer.decode(self.tokens, skip_special_tokens=True)
        self.call.reply.set_result(
            AIMessage(
                "" if self._thinking else text,
                response_metadata={
                    "finish_reason": self.ended,
                    "logprobs": {"content": self._steps},
                },
                usage_metadata={
                    "input_tokens": read,
                    "output_tokens": written,
                    "total_tokens": read + written,
                },
            )
        )


class Engine(ABC):
    def __init__(
        self, tokenizer: Tokenizer, prompter: Prompter, stops: set[int], words: int, context: int
    ) -> None:
        self.tokenizer, self.prompter, self.stop_tokens = tokenizer, prompter, stops
        self.context, self._words = context, words

    def run(self, calls: Iterable[PendingCall], pause: Callable[[], None]) -> None:
        """Answer the calls as one batch. `pause` may run other calls, where that is safe."""
        for draft in self.generate(self._drafts(calls), pause):
            draft.deliver()

    def _drafts(self, calls: Iterable[PendingCall]) -> Iterator[Draft]:
        for call in calls:
            try:
                yield Draft(self, call)
            except (ContextOverflowError, ModelError) as error:  # The rest of the batch goes on.
                call.reply.set_exception(error)

    @abstractmethod
    def generate(self, arriving: Iterable[Draft], pause: Callable[[], None]) -> list[Draft]: ...

    @abstractmethod
    def tokenize(self, draft: Draft) -> list[int]: ...

    def grammar(self, response_format: dict[str, Any] | None) -> llguidance.LLMatcher | None:
        if not response_format:
            return None
        grammar = llguidance.LLMatcher.grammar_from_json_schema(
            response_format["json_schema"]["schema"], overrides=JSON_SPACING
        )
        matcher = llguidance.LLMatcher(self._vocabulary, grammar, log_level=0)
        if matcher.is_error():
            raise ModelError(f"Cannot constrain a reply: {matcher.get_error().splitlines()[0]}")
        return matcher

    @cached_property
    def _vocabulary(self) -> llguidance.LLTokenizer:
        size = max(self.tokenizer.get_vocab_size(), self._words)
        return llguidance.LLTokenizer(self.tokenizer.to_str(), size, sorted(self.stop_tokens))

    def forget_frames(self) -> None:  # noqa: B027
        """Drop cached work, if any is kept."""
