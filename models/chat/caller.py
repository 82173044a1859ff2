"""The one retry policy: each failure changes the request so that the next try can succeed."""

import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import wait as wait_for
from dataclasses import dataclass, field
from typing import Any, TypeVar

import tenacity
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import RunnableConfig
from langsmith import tracing_context

from backglance.errors import ModelError, ModelUnavailableError
from backglance.models.chat import faults
from backglance.models.chat.faults import Fault, Health
from backglance.models.chat.fitting import fit, weigh
from backglance.models.chat.gate import Gate
from backglance.models.chat.replies import BadReplyError, is_looping, said, was_cut_off
from backglance.models.detached import detached
from backglance.models.messages import images_in, resendable, with_note
from backglance.models.usage import count_call

T = TypeVar("T")

FIRST_WAIT = 0.5
POLL = 0.25
THINKING_TOKENS = 4096
RETRIES = {
    Fault.BUSY: 3,
    Fault.TIMEOUT: 1,
    Fault.BAD_REPLY: 2,
    Fault.TOO_MANY_IMAGES: 2,
    Fault.OVERFLOW: 5,
    Fault.REFUSED: 4,
}
# Fields that a call can do without, if the server refuses them by name.
OPTIONAL = ("chat_template_kwargs", "logprobs", "max_tokens", "frequency_penalty", "temperature")


@dataclass
class Call:
    messages: Sequence[BaseMessage]
    max_tokens: int
    think: bool
    background: bool
    options: dict[str, Any] = field(default_factory=dict)
    # What failed tries have changed:
    advice: str = ""
    budget: float | None = None
    failures: Counter[Fault] = field(default_factory=Counter)


class _RetryError(Exception):
    def __init__(self, wait: float = 0.0) -> None:
        self.wait = wait


def _wait(state: tenacity.RetryCallState) -> float:
    error = state.outcome and state.outcome.exception()
    return error.wait if isinstance(error, _RetryError) else 0.0


class Caller:
    """Sends calls to one model, and remembers the limits that its refusals reveal."""

    def __init__(
        self,
        model: BaseChatModel,
        name: str,
        context: int = 32768,
        concurrency: int = 32,
        *,
        where: str = "embedded",
        reserve: int = 0,
        probe: Callable[[], object] = lambda: None,
        silence: float = math.inf,
        secrets: tuple[str, ...] = (),
    ) -> None:
        """A server that leaves calls unanswered for `silence` seconds is probed."""
        self.model = model
        self.name = name
        self.context = context
        self.concurrency = concurrency
        self.where = where
        self.max_images: int | None = None
        self._secrets = secrets
        self._gate = Gate(concurrency, reserve)
        self._health = Health(probe, patience=max(concurrency, 8), silence=silence)
        self._closed = False
        self._refused: frozenset[str] = frozenset()
        self._overflow: tuple[float, float] | None = None  # A weight too great; one that fitted.

    def close(self) -> None:
        """Abandon the calls in flight and refuse new ones, so that the process can end."""
        self._closed = True

    def _check_open(self) -> None:
        if self._closed:
            raise ModelUnavailableError(f"{self.name} was closed.")

    def _run(self, call: Call, read: Callable[[AIMessage], T]) -> T:
        if self._overflow and weigh(call.messages) >= self._overflow[0]:
            call.budget = self._overflow[1]
        policy = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_RetryError),
            stop=tenacity.stop_after_attempt(1 + sum(RETRIES.values())),
            wait=_wait,
        )
        result: T = policy(self._try, call, read)
        # An overflow far below the context length says nothing about other requests.
        if call.failures[Fault.OVERFLOW] and (weight := weigh(call.messages)) > self.context / 4:
            lightest = min(weight, self._overflow[0]) if self._overflow else weight
            self._overflow = (lightest, call.budget or weight)
        return result

    def _try(self, call: Call, read: Callable[[AIMessage], T]) -> T:
        with self._gate.place(call.background):
            self._check_open()
            self._health.check()
            messages = fit([resendable(m) for m in call.messages], self.max_images, call.budget)
            options = self._options(call)
            try:
                sent = with_note(messages, call.advice) if call.advice else messages
                reply = self._send(sent, call.background, options)
            except Exception as error:
                self._check_open()
                if (fault := faults.classify(error)) is None:
                    raise
                raise self._after_error(call, fault, error, weigh(messages)) from None
        self._health.succeeded()
        tokens: Any = reply.usage_metadata or {"input_tokens": 0, "output_tokens": 0}
        count_call(len(images_in(messages)), tokens["input_tokens"], tokens["output_tokens"])
        try:
            if call.think and was_cut_off(reply):
                raise BadReplyError("only thoughts")
            return read(reply)
        except BadReplyError as error:
            if tokens["input_tokens"] + options["max_tokens"] > self.context and was_cut_off(reply):
                call.budget = 0.7 * weigh(messages)  # The prompt left no room for the reply.
            raise self._after_bad_reply(call, reply, error) from None

    def _send(
        self, messages: Sequence[BaseMessage], background: bool, options: dict[str, Any]
    ) -> AIMessage:
        def invoke() -> AIMessage:
            config: RunnableConfig = {"metadata": {"background": background}}
            with tracing_context(enabled=False):
                return self.model.invoke(messages, config, **options)

        if self.where == "embedded":
            return invoke()
        # A request cannot be interrupted, so it runs where it can be left behind.
        since, reply = time.monotonic(), detached(invoke)
        while wait_for([reply], POLL).not_done:
            self._check_open()
            self._health.awaiting(since)
        return reply.result()

    def _options(self, call: Call) -> dict[str, Any]:
        limit = min(call.max_tokens + call.think * self._thinking_room, self.context // 2)
        options = {"temperature": 0, **call.options}
        # In `extra_body`, LangChain neither renames `max_tokens` (Ollama knows no other name)
        # nor parses the JSON itself, which would lose the text and the reason it ended.
        extra = {"max_tokens": limit, "chat_template_kwargs": {"enable_thinking": call.think}}
        if "response_format" in options:
            extra["response_format"] = options.pop("response_format")

        def accepted(fields: dict[str, Any]) -> dict[str, Any]:
            return {k: v for k, v in fields.items() if k.removeprefix("top_") not in self._refused}

        return {**accepted(options), "max_tokens": limit, "extra_body": accepted(extra)}

    @property
    def _thinking_room(self) -> int:
        return min(THINKING_TOKENS, self.context // 4)

    def _after_error(self, call: Call, fault: Fault, error: Exception, weight: float) -> Exception:
        """Learn from an error, and return what to raise: a retry, or the final error."""
        cause = faults.describe(error, self._secrets)
        reason = f"A call to {self.name} ({self.where}) failed: {cause}."
        call.failures[fault] += 1
        tries, wait = call.failures[fault], 0.0
        if fault is Fault.UNUSABLE:
            self._health.give_up(reason)
        elif fault in (Fault.BUSY, Fault.TIMEOUT):
            if fault is Fault.TIMEOUT or tries > RETRIES[fault]:
                self._health.examine()
            if tries > RETRIES[fault]:
                self._health.failed(reason)
            wait = max(FIRST_WAIT * 2 ** (tries - 1), faults.retry_after(error))
        elif limit := faults.IMAGE_LIMIT.search(str(error)):
            self.max_images = int(limit[1])
        elif fault is Fault.OVERFLOW:
            if limit := faults.CONTEXT_LIMIT.search(str(error)):
                self.context = min(self.context, int(limit[1]))
            call.budget = min(weight * 0.8**tries, self.context * 1.5)
        elif named := [name for name in OPTIONAL if name in cause]:
            self._refused |= set(named)
        else:
            return ModelError(reason)
        return ModelError(reason) if tries > RETRIES[fault] else _RetryError(wait)

    def _after_bad_reply(self, call: Call, reply: AIMessage, error: BadReplyError) -> Exception:
        if call.think:
            call.think = False
            return _RetryError()
        call.failures[Fault.BAD_REPLY] += 1
        if call.failures[Fault.BAD_REPLY] > RETRIES[Fault.BAD_REPLY]:
            cause = faults.describe(error, self._secrets)
            return ModelError(f"{self.name} ({self.where}) kept giving {cause}.")
        call.advice = error.advice
        if is_looping(reply):  # At temperature 0 the same request would loop the same way.
            call.options["frequency_penalty"] = 0.4 * call.failures[Fault.BAD_REPLY]
        elif was_cut_off(reply):  # With nothing said, this model thinks even when told not to.
            call.max_tokens += max(call.max_tokens, 16) if said(reply) else self._thinking_room
        return _RetryError()
