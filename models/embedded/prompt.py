"""A call to the embedded model, and the text that its chat template makes of the messages."""

import json
import re
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from backglance.models.messages import blocks_of, is_image

ROLES = {"human": "user", "ai": "assistant"}
TOOLS_IN_WORDS = (
    "You may call these tools:\n{}\nTo call one, write "
    '<tool_call>{{"name": NAME, "arguments": {{...}}}}</tool_call>\n'
)


@dataclass(eq=False)
class PendingCall:
    messages: list[BaseMessage]
    options: dict[str, Any]
    background: bool
    reply: Future[AIMessage] = field(default_factory=Future)


class Prompter:
    def __init__(self, processor: Any) -> None:
        self._processor = processor
        self._knows_tools = "tools" in str(processor.chat_template)
        control = [token for token in processor.tokenizer.get_added_vocab() if token[0] in "<["]
        self._control = re.compile("|".join(map(re.escape, control)) or "(?!)")

    def render(self, messages: list[BaseMessage], options: dict[str, Any]) -> str:
        turns = [self._turn(message) for message in messages]
        variables, tools = {}, options.get("tools")
        if "enable_thinking" in str(self._processor.chat_template):
            variables.update(options.get("chat_template_kwargs", {}))
        if tools and self._knows_tools:
            variables["tools"] = tools
        elif tools:
            listing = "\n".join(json.dumps(tool["function"]) for tool in tools)
            turns[0]["content"].insert(0, {"type": "text", "text": TOOLS_IN_WORDS.format(listing)})
        return str(
            self._processor.apply_chat_template(turns, add_generation_prompt=True, **variables)
        )

    def _turn(self, message: BaseMessage) -> dict[str, Any]:
        content = [
            {"type": "image"} if is_image(block) else self._text(block["text"])
            for block in blocks_of(message)
        ]
        turn: dict[str, Any] = {"role": ROLES.get(message.type, message.type), "content": content}
        for call in message.tool_calls if isinstance(message, AIMessage) else []:
            function = {"name": call["name"], "arguments": call["args"]}
            if self._knows_tools:
                turn.setdefault("tool_calls", []).append({"type": "function", "function": function})
            else:
                content.append(self._text(f"<tool_call>{json.dumps(function)}</tool_call>"))
        return turn

    def _text(self, text: str) -> dict[str, str]:
        """Text stays text: a space breaks up whatever spells a control token, like `<image>`."""
        return {"type": "text", "text": self._control.sub(lambda m: f"{m[0][0]} {m[0][1:]}", text)}
