"""The graph as a game: given the policy's replies so far, what it is asked next, or how it ended.

Each position is played afresh, so that no rollout waits inside the graph for the others' replies.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from threading import Lock
from typing import Any

from cachetools import LRUCache, cached
from langchain_core.caches import InMemoryCache
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.tools import BaseTool
from xxhash import xxh3_128_digest

from backglance.api import Backglance
from backglance.errors import ModelError
from backglance.evals.runner import Protocol, ask_sample, open_for
from backglance.evals.sample import EvalSample
from backglance.graph.capable.conversation import ANSWER
from backglance.models.chat.replies import BadReplyError, read_tool_calls
from backglance.prompts.questions import Verdict

KEPT = 512  # Positions and chat calls, both of which hold their frames.

log = logging.getLogger("backglance")


class _NoReplyError(ModelError):
    """Leaves the graph where the policy has said nothing. No call has failed."""


@dataclass
class Position:
    messages: Sequence[BaseMessage] = ()  # What awaits a reply. None do once it has ended.
    tools: Sequence[BaseTool] = ()
    calls: list[str] = field(default_factory=list)
    right: bool | None = None  # None without a usable answer.


class Game:
    """Takes over the tool turns of `library`. No answer is made for a policy that is `alone`."""

    def __init__(self, library: Backglance, alone: bool) -> None:
        self.library, self.protocol = library, Protocol(hearing=library.settings.hearing)
        self._positions: LRUCache[tuple[str, ...], Position] = LRUCache(KEPT)
        self.alone = alone
        models: Any = library.models
        models.chat.call_tools = self._reply
        models.chat.model.cache = InMemoryCache(maxsize=KEPT)
        models.detector.detect = _remembering(models.detector.detect)
        models.ocr.read = _remembering(models.ocr.read)
        if alone:
            models.chat.parse = partial(_unless_a_verdict, models.chat.parse)

    def play(self, sample: EvalSample, replies: Sequence[str]) -> Position:
        if (key := (sample.id, *replies)) not in self._positions:
            self._replies, self._position = iter(replies), Position()
            video = open_for(self.library, sample, self.protocol)
            try:
                asked = ask_sample(self.library, video, sample, self.protocol, video.duration, None)
                self._position.right = asked.correct
            except _NoReplyError:
                pass
            except ModelError as error:
                # A failed call says nothing of the policy. But an unusable reply would come
                # again on resuming, so to stop for one would end the run for good.
                if not isinstance(error.__context__, BadReplyError):
                    raise
                log.warning("%s counts as unanswered: %s", sample.id, error)
            self._positions[key] = self._position
        return self._positions[key]

    def _reply(self, messages: list[BaseMessage], tools: list[BaseTool], **_: Any) -> AIMessage:
        if (text := next(self._replies, None)) is None:
            self._position.messages, self._position.tools = messages, tools
            raise _NoReplyError("This turn has yet to be written.")
        try:
            reply = read_tool_calls(AIMessage(text))
        except BadReplyError:  # It said nothing, so it calls nothing.
            return AIMessage("done")
        names = [call["name"] for call in reply.tool_calls if call["name"] != ANSWER.name]
        self._position.calls += names + ["invalid"] * len(reply.invalid_tool_calls)
        return reply


def _remembering(look: Callable[..., Any]) -> Callable[..., Any]:
    def key(image: Any, *more: Any, **options: Any) -> tuple[bytes, str]:
        return xxh3_128_digest(image.tobytes()), repr((image.shape, more, options))

    return cached(LRUCache(16 * KEPT), key, Lock())(look)


def _unless_a_verdict(parse: Callable[..., Any], messages: Any, schema: type, **more: Any) -> Any:
    if schema is Verdict:
        raise _NoReplyError("The policy gave no answer.")
    return parse(messages, schema, **more)
