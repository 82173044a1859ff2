"""The models that one library uses. Each is made when first needed."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from backglance.models.detector import Detector
from backglance.models.embedders import ImageEmbedder, TextEmbedder
from backglance.models.identity import Identity, identify
from backglance.models.judge import Judge
from backglance.models.ocr import TextReader
from backglance.models.reranker import Reranker
from backglance.models.runtime import use_device
from backglance.models.speech import Listener
from backglance.settings import Settings

if TYPE_CHECKING:
    from backglance.models.chat import Chat


class Models:
    """Keywords supply ready-made models in place of those that the settings name."""

    def __init__(self, settings: Settings, **ready: Any) -> None:
        use_device(settings.device)
        self._settings = settings
        self._made = ready
        self._lock = threading.RLock()
        self._owns_chat = "chat" not in ready

    @property
    def chat(self) -> Chat:
        from backglance.models.chat import open_chat

        return self._once("chat", lambda: open_chat(self._settings, self.identity))

    @property
    def identity(self) -> Identity:
        """Of the chat model, without opening it."""
        if "chat" in self._made:
            return self.chat.identity
        return self._once("identity", lambda: identify(self._settings))

    @property
    def image_embedder(self) -> ImageEmbedder:
        return self._once("image_embedder", lambda: ImageEmbedder(self._settings.image_embedder))

    @property
    def text_embedder(self) -> TextEmbedder:
        return self._once("text_embedder", lambda: TextEmbedder(self._settings.text_embedder))

    @property
    def ocr(self) -> TextReader:
        return self._once("ocr", TextReader)

    @property
    def speech(self) -> Listener:
        given = self._settings.speech_model, self._settings.language, self._settings.vocabulary
        return self._once("speech", lambda: Listener(*given))

    @property
    def reranker(self) -> Reranker:
        return self._once("reranker", lambda: Reranker(self._settings.reranker))

    @property
    def judge(self) -> Judge:
        return self._once("judge", lambda: Judge(self._settings.judge))

    @property
    def detector(self) -> Detector:
        return self._once(
            "detector", lambda: Detector(self._settings.detector, self.image_embedder)
        )

    def close(self) -> None:
        """Abandon the chat model's calls for good. A ready-made one is its maker's to close."""
        if self._owns_chat and "chat" in self._made:
            self.chat.close()

    def _once[T](self, name: str, make: Callable[[], T]) -> T:
        with self._lock:
            if name not in self._made:
                self._made[name] = make()
            made: T = self._made[name]
            return made
