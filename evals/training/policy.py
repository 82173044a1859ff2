"""The model being trained, as it takes the graph's tool turns."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import PIL.Image
import torch
from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatResult
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from backglance.models.chat.replies import BadReplyError, read_tool_calls
from backglance.models.embedded.engine import Engine
from backglance.models.embedded.model import EmbeddedModel
from backglance.models.messages import images_in, open_image

ImageInputs = Callable[[list[list[PIL.Image.Image]], torch.Tensor], dict[str, Any]]

PLACEHOLDERS = ("image_token_id", "video_token_id", "vision_start_token_id")


@dataclass
class Rollout:
    """One question's dialogue with the tools, as tokens."""

    ids: list[int] = field(default_factory=list)
    written: list[int] = field(default_factory=list)  # 1 for the model's own tokens, else 0.
    images: list[PIL.Image.Image] = field(default_factory=list)
    calls: list[str] = field(default_factory=list)

    def extend(self, ids: list[int], written: bool) -> None:
        self.ids += ids
        self.written += [int(written)] * len(ids)


class Policy:
    """`call_tools` stands in for the chat model's, and records each turn in `rollout`."""

    def __init__(self, engine: Engine, image_inputs: ImageInputs, max_tokens: int) -> None:
        self.engine = engine
        self.rollout = Rollout()
        self.explore = True
        self._image_inputs = image_inputs
        self._max_tokens = max_tokens

    def call_tools(
        self,
        messages: Sequence[BaseMessage],
        tools: Sequence[BaseTool],
        *,
        think: bool = False,
        **_: Any,
    ) -> AIMessage:
        ids, images = self._unread(list(messages), tools, think)
        if len(self.rollout.ids) + len(ids) + self._max_tokens > self.engine.context:
            return AIMessage("done")
        self.rollout.extend(ids, written=False)
        self.rollout.images += images
        tokens = self.sample()
        self.rollout.extend(tokens, written=True)
        text = self.engine.tokenizer.decode(tokens, skip_special_tokens=True)
        try:
            reply = read_tool_calls(AIMessage(text))
        except BadReplyError:  # It said nothing, so it calls nothing.
            return AIMessage("done")
        self.rollout.calls += [
            call["name"] for call in reply.tool_calls if call["name"] != "answer"
        ]
        self.rollout.calls += ["invalid"] * len(reply.invalid_tool_calls)
        return reply

    def sample(self) -> list[int]:
        """From the very distribution that the loss scores, whatever the model's own defaults."""
        model = self.engine.model
        ids = torch.tensor([self.rollout.ids], device=model.device)
        untruncated = {"temperature": 1.0, "top_k": 0, "top_p": 1.0} if self.explore else {}
        # A stray placeholder would stand for an image that is not there.
        barred = [id_ for name in PLACEHOLDERS if (id_ := getattr(model.config, name, None))]
        output = model.generate(
            input_ids=ids,
            attention_mask=torch.ones_like(ids),
            **self._image_inputs([self.rollout.images], ids),
            **untruncated,
            do_sample=self.explore,
            repetition_penalty=1.0,
            suppress_tokens=barred or None,
            eos_token_id=sorted(self.engine.stop_tokens),
            max_new_tokens=self._max_tokens,
            use_cache=True,
        )
        return list(output[0, ids.shape[1] :].tolist())

    def _unread(
        self, messages: list[BaseMessage], tools: Sequence[BaseTool], think: bool
    ) -> tuple[list[int], list[PIL.Image.Image]]:
        """The opening prompt, or what has followed the model's last turn.

        That turn stays as it was sampled, since those are the tokens to be scored.
        """
        last = max((i for i, m in enumerate(messages) if isinstance(m, AIMessage)), default=-1)
        marker = uuid.uuid4().hex
        if last >= 0:
            messages[last] = AIMessage(marker)
        options = {
            "tools": [convert_to_openai_tool(tool) for tool in tools],
            "chat_template_kwargs": {"enable_thinking": think},
        }
        text = self.engine.prompter.render(messages, options).rpartition(marker)[2]
        images = [open_image(block) for block in images_in(messages[last + 1 :])]
        start = self.engine.tokenizer.bos_token
        ids: list[int] = self.engine.processor(
            text=[text],
            images=[images] if images else None,
            add_special_tokens=last < 0 and not (start and text.startswith(start)),
            return_tensors="pt",
        )["input_ids"][0].tolist()
        ended_itself = self.rollout.ids[-1:] == ids[:1]
        return ids[ended_itself:], images


class SharedModel(EmbeddedModel):
    """The embedded back end on the weights being trained, for the graph's other calls."""

    max_tokens: int

    def share(self, engine: Engine) -> "SharedModel":
        self._engine = engine
        return self

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **options: Any,
    ) -> ChatResult:
        limit = {"max_tokens": min(options["max_tokens"], self.max_tokens)}
        options["extra_body"] = options["extra_body"] | limit
        return super()._generate(messages, stop, run_manager, **options)
