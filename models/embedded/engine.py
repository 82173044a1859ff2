"""Generation for any image-text-to-text model: greedy, and constrained where JSON is asked for."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import tee
from typing import Any

import llguidance
import llguidance.hf
import numpy as np
import torch
from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import AIMessage
from transformers import LogitsProcessorList, StoppingCriteriaList

from backglance.errors import ModelError
from backglance.models.embedded.prompt import PendingCall, Prompter
from backglance.models.messages import END_OF_THOUGHT, images_in, open_image
from backglance.models.runtime import infer

# More than a server gives, since it is free here and a small model may rank a label low.
TOP_TOKENS = 200
# Free whitespace lets a model spend all its tokens on blank lines. With none at all, it must
# open each value with a token that it rarely saw there, and writes nonsense.
JSON_SPACING: Any = {"whitespace_flexible": False, "key_separator": ": ", "item_separator": ", "}


class Draft:
    """One call's reply, as it grows token by token."""

    def __init__(self, engine: "Engine", call: PendingCall) -> None:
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

    def extend(self, logits: torch.Tensor) -> int:
        """Choose the next token. A finished draft repeats its last, to fill its row of a batch."""
        if self.ended:
            return self.tokens[-1]
        scores = logits.to("cpu", torch.float32, copy=True)
        decode = self._engine.tokenizer.decode
        if penalty := self.call.options.get("frequency_penalty"):
            scores -= penalty * torch.from_numpy(np.bincount(self.tokens, minlength=len(scores)))
        grammar = None if self._thinking else self._grammar
        if grammar:
            allowed = np.frombuffer(grammar.compute_logit_bias(), np.uint8)[: len(scores)]
            scores[torch.from_numpy(allowed == 0)] = -torch.inf
        token = int(scores.argmax())
        self.tokens.append(token)
        if grammar:
            grammar.consume_token(token)
        if self.call.options.get("logprobs"):
            values, ids = scores.log_softmax(0).topk(1 if self._thinking else TOP_TOKENS)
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


class Engine:
    """Leaves the model's own `generate` to deal with its images, positions and cache."""

    def __init__(self, model: Any, processor: Any, context: int) -> None:
        self.model = model
        self.processor = processor
        self.context = context
        self.tokenizer = processor.tokenizer
        self.prompter = Prompter(processor)
        stops = np.ravel(model.generation_config.eos_token_id).tolist()
        self.stop_tokens = {*stops, self.tokenizer.eos_token_id} - {None}
        if hasattr(processor.image_processor, "do_image_splitting"):
            processor.image_processor.do_image_splitting = False

    def run(self, calls: Iterable[PendingCall], pause: Callable[[], None]) -> None:
        """Answer the calls as one batch. `pause` may run other calls, where that is safe."""
        tries = list(tee(calls))  # A second try, on the CPU, needs the same calls again.

        def answer() -> list[Draft]:
            if len(tries) == 1:
                self.forget_frames()
            with torch.inference_mode():
                unanswered = (call for call in tries.pop() if not call.reply.done())
                return self.generate(self._drafts(unanswered), pause)

        for draft in infer(self.model, answer):
            draft.deliver()

    def _drafts(self, calls: Iterable[PendingCall]) -> Iterator[Draft]:
        for call in calls:
            try:
                yield Draft(self, call)
            except (ContextOverflowError, ModelError) as error:  # The rest of the batch goes on.
                call.reply.set_exception(error)

    def generate(self, arriving: Iterable[Draft], pause: Callable[[], None]) -> list[Draft]:
        # Never pauses: some models keep the running batch's positions on themselves.
        if not (drafts := list(arriving)):
            return []

        def choose(_: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
            forced = torch.full_like(scores, -torch.inf)
            for row, draft in enumerate(drafts):
                forced[row, draft.extend(scores[row])] = 0
            return forced

        def ended(ids: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
            return torch.tensor([bool(draft.ended) for draft in drafts], device=ids.device)

        inputs = self._inputs(drafts).to(self.model.device, self.model.dtype)
        self.model.generate(
            **inputs,
            do_sample=False,
            repetition_penalty=1.0,
            max_new_tokens=self.context - min(len(draft.prompt_ids) for draft in drafts),
            logits_processor=LogitsProcessorList([choose]),
            stopping_criteria=StoppingCriteriaList([ended]),
        )
        return drafts

    def tokenize(self, draft: Draft) -> list[int]:
        return list(self._inputs([draft])["input_ids"][0].tolist())

    def _inputs(self, drafts: list[Draft]) -> Any:
        images = [[open_image(block) for block in draft.images] for draft in drafts]
        start = self.tokenizer.bos_token
        return self.processor(
            text=[draft.prompt for draft in drafts],
            images=images if any(images) else None,
            add_special_tokens=not (start and drafts[0].prompt.startswith(start)),
            padding=True,
            padding_side="left",
            return_tensors="pt",
        )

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
        size = max(len(self.tokenizer), self.model.config.get_text_config().vocab_size)
        return llguidance.hf.from_tokenizer(self.tokenizer, size, sorted(self.stop_tokens))

    def forget_frames(self) -> None:
        """Drop cached work. This engine keeps none."""
