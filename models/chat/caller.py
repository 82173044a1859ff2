"""The one retry policy: each failure changes the request so that the next try can succeed."""

import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import wait as wait_for
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import tenacity
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import RunnableConfig
from langsmith import tracing_context

from backglance.errors import ModelError, ModelUnavailableError
from backglance.models.chat import faults
from backglance.models.chat.dialect import Dialect, Feature, Request
from backglance.models.chat.faults import Fault, Health
from backglance.models.chat.fitting import fit, weigh
from backglance.models.chat.gate import Gate
from backglance.models.chat.replies import (
    BadReplyError,
    ShapelessReplyError,
    has_thought,
    is_looping,
    said,
    tokens_of,
    was_cut_off,
)
from backglance.models.chat.truncation import TruncatedError, TruncationCheck
from backglance.models.detached import detached
from backglance.models.messages import images_in, resendable, user, with_note
from backglance.models.server import describe, status_of
from backglance.models.usage import count_call

POLL = 0.25
THINKING_TOKENS = 4096
FEW_TOKENS = 16
RETRIES = {
    Fault.BUSY: 3,
    Fault.RATE_LIMIT: math.inf,  # Health ends it, by the clock.
    Fault.TIMEOUT: 1,
    Fault.QUEUED: 5,
    Fault.BAD_REPLY: 2,
    Fault.TOO_MANY_IMAGES: 2,
    Fault.OVERFLOW: 5,
    Fault.NO_ROOM: 2,
}
TRIFLE = [user("What is two and two? Answer in one word.")]
ALWAYS_THINKS: set[Feature] = {"not thinking", "greedy thinking"}


@dataclass
class Call:
    messages: Sequence[BaseMessage]
    max_tokens: int
    options: dict[str, Any] = field(default_factory=dict)
    think: bool = False
    background: bool = False
    # What failed tries have changed:
    advice: str = ""
    budget: float | None = None
    without: set[Feature] = field(default_factory=set)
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
        timeout: float = math.inf,
        secrets: tuple[str, ...] = (),
        may_truncate: bool = False,
        folder: Path | None = None,
    ) -> None:
        """`folder` keeps what the model accepts. Its limits change with a restart, so not those."""
        self.model = model
        self.name = name
        self.context = context
        self.concurrency = concurrency
        self.where = where
        self.max_images: int | None = None
        self.dialect = Dialect(folder, f"{where} {name}")
        self._secrets = secrets
        self._timeout = timeout
        self._gate = Gate(concurrency, reserve)
        self._health = Health(probe, patience=max(concurrency, 8), timeout=timeout)
        self._truncation = TruncationCheck(may_truncate)
        self._closed = False
        self._may_hide_thoughts = where != "embedded"
        self._asking = threading.Lock()
        self._overflow: tuple[float, float] | None = None  # A weight too great; one that fitted.

    def close(self) -> None:
        """Abandon the calls in flight and refuse new ones, so that the process can end."""
        self._closed = True

    def _check_open(self) -> None:
        if self._closed:
            raise ModelUnavailableError(f"{self.name} was closed.")

    def _run[T](self, call: Call, read: Callable[[AIMessage], T]) -> T:
        if self._overflow and weigh(call.messages) >= self._overflow[0]:
            call.budget = self._overflow[1]
        policy = tenacity.Retrying(retry=tenacity.retry_if_exception_type(_RetryError), wait=_wait)
        result: T = policy(self._try, call, read)
        self.dialect.learn(call.without)  # Only now is it sure that those were the cause.
        # An overflow far below the context length says nothing about other requests.
        if call.failures[Fault.OVERFLOW] and (weight := weigh(call.messages)) > self.context / 4:
            lightest = min(weight, self._overflow[0]) if self._overflow else weight
            self._overflow = (lightest, call.budget or weight)
        return result

    def _try[T](self, call: Call, read: Callable[[AIMessage], T]) -> T:
        with self._gate.place(call.background) as crowd:
            self._wait_until_welcome()
            messages = fit([resendable(m) for m in call.messages], self.max_images, call.budget)
            sent = with_note(messages, call.advice) if call.advice else messages
            thinks, began = call.think or self._always_thinks(call), time.monotonic()
            limit = min(call.max_tokens + thinks * self._thinking_room, self.context // 2)
            request = self.dialect.write(sent, call.options, limit, call.think, call.without)
            try:
                reply = self._send(request, call.background)
                self._pace(crowd, time.monotonic() - began)
                count_call(len(images_in(messages)), *tokens_of(reply))
                # A server that refuses a field it does not know also refuses what does not fit.
                if "chat_template_kwargs" in request.uses:
                    self._truncation.verify(sent, tokens_of(reply)[0], partial(self._count, call))
                self._notice_thoughts(call, reply, limit)
            except Exception as error:
                self._check_open()
                if (fault := faults.classify(error)) is None:
                    raise
                if fault in (Fault.REFUSED, Fault.UNUSABLE):
                    self._give_way(call, request, error)
                if fault in (Fault.TIMEOUT, Fault.RATE_LIMIT):
                    fault = self._slow_down(call, fault, crowd, began)
                raise self._after_error(call, fault, error, messages) from None
        try:
            if was_cut_off(reply) and (call.think or self._always_thinks(call)):
                if not thinks:
                    raise _RetryError
                if call.think or not (has_thought(reply) and said(reply)):
                    raise BadReplyError("thoughts and no answer")
            return read(reply)
        except BadReplyError as error:
            if tokens_of(reply)[0] + limit > self.context and was_cut_off(reply):
                call.budget = 0.7 * weigh(messages)  # The prompt left no room for the reply.
            raise self._after_bad_reply(call, reply, error) from None

    def _wait_until_welcome(self) -> None:
        while True:
            self._check_open()
            self._health.check()
            if (left := self._health.paused_until - time.monotonic()) <= 0:
                return
            time.sleep(min(left, POLL))

    def _send(self, request: Request, background: bool) -> AIMessage:
        def invoke() -> AIMessage:
            config: RunnableConfig = {"metadata": {"background": background}}
            with tracing_context(enabled=False):
                return self.model.invoke(request.messages, config, **request.options)

        if self.where == "embedded":
            return invoke()
        # A request cannot be interrupted, so it runs where it can be left behind.
        since, reply = time.monotonic(), detached(invoke)
        while wait_for([reply], POLL).not_done:
            self._check_open()
            self._health.awaiting(since)
        return reply.result()

    def _aside(self, request: Request) -> AIMessage:
        """A request that is made only to learn about the server."""
        reply = self._send(request, background=False)
        count_call(len(images_in(request.messages)), *tokens_of(reply))
        return reply

    def _count(self, call: Call, messages: Sequence[BaseMessage]) -> int:
        request = self.dialect.write(messages, call.options, FEW_TOKENS, call.think, call.without)
        return tokens_of(self._aside(request))[0]

    @property
    def _thinking_room(self) -> int:
        return min(THINKING_TOKENS, self.context // 4)

    def _always_thinks(self, call: Call) -> bool:
        return self.dialect.lacks("not thinking") or "not thinking" in call.without

    def _notice_thoughts(self, call: Call, reply: AIMessage, limit: int) -> None:
        fits = tokens_of(reply)[0] + limit <= self.context
        unseen = was_cut_off(reply) and not reply.text and limit > 1 and fits
        if has_thought(reply) or unseen:
            self.dialect.learn({"greedy thinking"} if call.think else ALWAYS_THINKS)
        elif was_cut_off(reply) and not (call.think or self._always_thinks(call)):
            # Where the template opens the thought, a cut-off one looks just like an answer.
            with self._asking:
                if self._may_hide_thoughts:
                    room = self._thinking_room // 2
                    trial = self._aside(self.dialect.write(TRIFLE, {}, room, False, call.without))
                    if has_thought(trial) or (was_cut_off(trial) and not is_looping(trial)):
                        self.dialect.learn(ALWAYS_THINKS)
                    self._may_hide_thoughts = False

    def _pace(self, crowd: int, seconds: float) -> None:
        """A server that takes few calls at a time queues the rest, and they would time out."""
        self._health.succeeded()
        if seconds < self._timeout / 6:
            self._gate.widen()
        elif seconds > self._timeout / 3 and crowd > 1:
            self._gate.narrow(crowd)

    def _give_way(self, call: Call, request: Request, error: Exception) -> None:
        """Try again without a feature, if the refusal names one."""
        feature = request.blamed(faults.body_of(error))
        if feature and status_of(error) in (400, 403, 404, 422):
            call.without.add(feature)
            raise _RetryError from None

    def _slow_down(self, call: Call, fault: Fault, crowd: int, began: float) -> Fault:
        """Send fewer calls at a time, and tell a queue from a server that hangs."""
        if fault is Fault.RATE_LIMIT or crowd > 1:
            self._gate.narrow(crowd)
        if fault is Fault.RATE_LIMIT:
            return fault
        if self._health.answered < began:
            self._health.examine()
            ping = self.dialect.write(TRIFLE, {}, FEW_TOKENS, False, call.without)
            ping.options["timeout"] = min(self._timeout, faults.LONGEST_WAIT)
            try:
                self._aside(ping)
            except Exception as error:
                if faults.classify(error) is Fault.TIMEOUT:
                    self._health.give_up(
                        f"{self.where} answered no call in {self._timeout:.0f} s, nor a short one "
                        "after. If it is only slow, raise BACKGLANCE_TIMEOUT."
                    )
        return Fault.QUEUED if crowd > 1 else fault

    def _after_error(
        self, call: Call, fault: Fault, error: Exception, messages: Sequence[BaseMessage]
    ) -> Exception:
        """Learn from an error, and return what to raise: a retry, or the final error."""
        cause, text = describe(error, self._secrets), faults.body_of(error)
        reason = f"A call to {self.name} ({self.where}) failed: {cause}."
        call.failures[fault] += 1
        tries, wait = call.failures[fault], 0.0
        spent = tries > RETRIES.get(fault, 0)
        if fault is Fault.UNUSABLE:
            self._health.give_up(reason)
        elif fault is Fault.RATE_LIMIT:
            self._health.limited(faults.retry_after(error), reason)
        elif fault in (Fault.BUSY, Fault.TIMEOUT, Fault.QUEUED):
            if spent:
                self._health.examine()
                self._health.failed(reason)
            asked = min(faults.retry_after(error), faults.LONGEST_WAIT)
            wait = max(faults.FIRST_WAIT * 2 ** (tries - 1), asked)
        elif fault is Fault.NO_ROOM:
            call.max_tokens += self._thinking_room * (call.think or self._always_thinks(call))
            call.without |= set() if call.think else ALWAYS_THINKS
        elif limit := faults.IMAGE_LIMIT.search(text):
            self.max_images = int(limit[1])
        elif fault is Fault.OVERFLOW:
            if isinstance(error, TruncatedError):
                advice = "Frames are tiled to fit. Give the model a longer context"
                self._health.tell("context", f"{cause}. {advice} (OLLAMA_CONTEXT_LENGTH=32768).")
                self.context, self.max_images = error.context, error.images
                if len(images_in(messages)) > error.images:
                    return _RetryError()
            elif limit := faults.CONTEXT_LIMIT.search(text):
                self.context = min(self.context, int(limit[1]))
            call.budget = min(weigh(messages) * 0.8**tries, self.context * 1.5)
        return ModelError(reason) if spent else _RetryError(wait)

    def _after_bad_reply(self, call: Call, reply: AIMessage, error: BadReplyError) -> Exception:
        if call.think:
            call.think = False
            return _RetryError()
        call.failures[Fault.BAD_REPLY] += 1
        if call.failures[Fault.BAD_REPLY] > RETRIES[Fault.BAD_REPLY]:
            cause = describe(error, self._secrets)
            return ModelError(f"{self.name} ({self.where}) kept giving {cause}.")
        call.advice = error.advice
        if isinstance(error, ShapelessReplyError):
            call.without.add("enforced schemas")
        if is_looping(reply):  # At temperature 0 the same request would loop the same way.
            call.options["frequency_penalty"] = 0.4 * call.failures[Fault.BAD_REPLY]
        elif was_cut_off(reply):
            more = self._thinking_room if self._always_thinks(call) else FEW_TOKENS
            call.max_tokens += max(call.max_tokens, more)
        return _RetryError()
