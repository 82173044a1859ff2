"""A call to the embedded model, and the text that its chat template makes of the messages."""

import re
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from tokenizers import Tokenizer

from backglance.models.messages import blocks_of, is_image, tools_in_words

ROLES = {"human": "user", "ai": "assistant"}


@dataclass(eq=False)
class PendingCall:
    messages: list[BaseMessage]
    options: dict[str, Any]
    background: bool
    reply: Future[AIMessage] = field(default_factory=Future)


class Prompter:
    def __init__(self, apply: Callable[..., str], template: str, tokenizer: Tokenizer) -> None:
        self._apply, self._template, self._knows_tools = apply, template, "tools" in template
        added = (token.content for token in tokenizer.get_added_tokens_decoder().values())
        control = [token for token in added if token[0] in "<["]
        self._control = re.compile("|".join(map(re.escape, control)) or "(?!)")

    @classmethod
    def of(cls, processor: Any) -> Prompter:
        """For a processor or a tokenizer of transformers."""
        tokenizer = getattr(processor, "tokenizer", processor).backend_tokenizer
        apply = partial(processor.apply_chat_template, tokenize=False)
        return cls(apply, str(processor.chat_template), tokenizer)

    def render(self, messages: list[BaseMessage], options: dict[str, Any]) -> str:
        variables, tools = {}, options.get("tools", [])
        if "enable_thinking" in self._template:
            variables.update(options.get("chat_template_kwargs", {}))
        if not self._knows_tools:
            messages = tools_in_words(messages, tools)
        elif tools:
            variables["tools"] = tools
        turns = [self._turn(message) for message in messages]
        return self._apply(turns, add_generation_prompt=True, **variables)

    def _turn(self, message: BaseMessage) -> dict[str, Any]:
        content = [
            {"type": "image"} if is_image(block) else self._text(block["text"])
            for block in blocks_of(message)
        ]
        turn: dict[str, Any] = {"role": ROLES.get(message.type, message.type), "content": content}
        for call in message.tool_calls if isinstance(message, AIMessage) else []:
            function = {"name": call["name"], "arguments": call["args"]}
            turn.setdefault("tool_calls", []).append({"type": "function", "function": function})
        return turn

    def _text(self, text: str) -> dict[str, str]:
        """Text stays text: a space breaks up whatever spells a control token, like `<image>`."""
        return {"type": "text", "text": self._control.sub(lambda m: f"{m[0][0]} {m[0][1:]}", text)}
