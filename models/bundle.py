"""The models that one library uses. Each is made when first needed."""

import gc
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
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

type Kept = dict[str, tuple[object, Any]]  # By name: what a model was made from, and the model.

# The settings that shape each model that is worth keeping. The rest of a chat belongs to one home
# and one run, and the text reader has processes of its own.
MADE_FROM = {
    "image_embedder": ["image_embedder"],
    "text_embedder": ["text_embedder"],
    "speech": ["speech_model", "language", "vocabulary"],
    "reranker": ["reranker"],
    "judge": ["judge"],
    "detector": ["detector", "image_embedder"],
    "embedded": ["model", "adapter"],
}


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
        return self._once("chat", self._open_chat)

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

    def _open_chat(self) -> Chat:
        from backglance.models.chat import open_chat

        chat = open_chat(self._settings, self.identity)
        if not self._settings.base_url:
            chat.model = self._made.setdefault("embedded", chat.model)
        return chat

    def _once[T](self, name: str, make: Callable[[], T]) -> T:
        with self._lock:
            if name not in self._made:
                self._made[name] = make()
            made: T = self._made[name]
            return made


@contextmanager
def reusing(kept: Kept, settings: Settings) -> Iterator[Models]:
    """Models that take from `kept` whatever suits these settings, and leave theirs in it."""
    origins = {
        name: [settings.device, *(_origin(getattr(settings, field)) for field in fields)]
        for name, fields in MADE_FROM.items()
    }
    if stale := [name for name in kept if kept[name][0] != origins[name]]:
        for name in stale:
            del kept[name]
        gc.collect()  # Before their successors load.
    models = Models(settings, **{name: model for name, (_, model) in kept.items()})
    made = models._made
    try:
        yield models
        if "chat" in made:
            models.chat.forget_frames()
    except BaseException:
        if "chat" in made:  # Calls may be in flight, and a closed model is of no more use.
            models.close()
            made.pop("embedded", None)
        raise
    finally:
        kept.clear()
        kept.update({name: (origins[name], made[name]) for name in made.keys() & origins.keys()})


def _origin(setting: str | Path | None) -> object:
    """A setting that names a folder stands for the files that are in it now."""
    folder = setting and os.path.expanduser(setting)  # noqa: PTH111  It passes over a bad "~name".
    files = Path(folder).absolute().glob("*") if folder and Path(folder).is_dir() else ()
    return setting, sorted((file, file.stat().st_ctime_ns) for file in files if file.is_file())
