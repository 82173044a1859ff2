"""A model in this process, behind the same requests as a server."""

import json
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from pydantic import PrivateAttr

from backglance.errors import InputError, ModelError
from backglance.models.embedded.prompt import PendingCall
from backglance.models.runtime import LOAD_LOCK, fetch

if TYPE_CHECKING:
    from backglance.models.embedded.engine import Engine

BATCH = 8
GATHER_SECONDS = 0.02


class EmbeddedModel(BaseChatModel):
    """Callers queue their calls, and whichever finds the model idle works for all of them."""

    source: str
    adapter: Path | None = None

    _engine: Engine | None = PrivateAttr(default=None)
    _waiting: list[PendingCall] = PrivateAttr(default_factory=list)
    _busy: bool = PrivateAttr(default=False)
    _closed: bool = PrivateAttr(default=False)
    _changed: threading.Condition = PrivateAttr(default_factory=threading.Condition)

    @property
    def _llm_type(self) -> str:
        return "backglance-embedded"

    def context_length(self) -> int:
        """Read without importing torch, which also shows early that the model can see."""
        file = Path(fetch(self.source)) / "config.json"
        config = json.loads(file.read_bytes()) if file.is_file() else {}
        if not any("vision" in key or "image" in key for key in config):
            raise InputError(
                f"{self.source} is not a vision-language model in transformers format."
            )
        if self.adapter and not (self.adapter / "adapter_config.json").is_file():
            raise InputError(
                f"{self.adapter} is not a LoRA adapter: it has no adapter_config.json."
            )
        length = config.get("text_config", config).get("max_position_embeddings", 8192)
        return min(int(length), 32768)  # Nothing here pages the attention cache.

    def close(self) -> None:
        """Background batches end at their next step."""
        self._closed = True

    def forget_frames(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._busy)
            if self._engine:
                self._engine.forget_frames()

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **options: Any,
    ) -> ChatResult:
        background = bool(run_manager and run_manager.metadata.get("background"))
        call = PendingCall(messages, options | options.get("extra_body", {}), background)
        with self._changed:
            self._waiting.append(call)
            self._changed.notify_all()
        try:
            while self._my_turn(call):
                self._work(call)
        finally:
            with self._changed:
                if call in self._waiting:  # Loading failed, or the caller was interrupted.
                    self._waiting.remove(call)
        return ChatResult(generations=[ChatGeneration(message=call.reply.result())])

    def _work(self, own: PendingCall) -> None:
        try:
            while not own.reply.done():
                self._run(background=not self._question_waits())
        finally:
            with self._changed:
                self._busy = False
                self._changed.notify_all()

    def _my_turn(self, call: PendingCall) -> bool:
        """Wait until the call is done (False) or the model is ours to run (True)."""
        with self._changed:
            self._changed.wait_for(lambda: call.reply.done() or not self._busy)
            if call.reply.done():
                return False
            self._busy = True
            return True

    def _question_waits(self) -> bool:
        with self._changed:
            return any(not call.background for call in self._waiting)

    def _between_steps(self) -> None:
        if self._closed:
            raise ModelError("it was closed")
        while self._question_waits():
            self._run(background=False)

    def _run(self, background: bool) -> None:
        """Run one question, or one batch that gives way to questions between its steps."""
        taken: list[PendingCall] = []

        def calls() -> Iterator[PendingCall]:
            while len(taken) < (BATCH if background else 1) and (call := self._take(background)):
                taken.append(call)
                yield call

        engine, failure = self._load(), "it was interrupted"
        try:
            engine.run(calls(), self._between_steps if background else lambda: None)
        except Exception as error:
            failure = " ".join(str(error).split())[:300] or type(error).__name__
        finally:
            for call in taken:
                if not call.reply.done():
                    call.reply.set_exception(ModelError(f"{self.source} failed: {failure}"))
            with self._changed:
                self._changed.notify_all()

    def _take(self, background: bool) -> PendingCall | None:
        with self._changed:
            call = self._changed.wait_for(
                lambda: next(
                    (call for call in self._waiting if call.background == background), None
                ),
                GATHER_SECONDS,
            )
            if call:
                self._waiting.remove(call)
            return call

    def _load(self) -> Engine:
        if not self._engine:
            with LOAD_LOCK:  # transformers' lazy imports are not thread-safe.
                self._engine = self._open()
        return self._engine

    def _open(self) -> Engine:
        from backglance.models.embedded import smolvlm

        if not self.adapter and smolvlm.suits(self.source):
            return smolvlm.SmolVLMEngine(self.source, self.context_length())
        from backglance.models.embedded.general import GeneralEngine

        return GeneralEngine(self.source, self.adapter, self.context_length())
