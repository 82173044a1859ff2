"""Loads the embedded model's weights, and picks the engine that suits them."""

from pathlib import Path
from typing import Any

from backglance.errors import InputError, first_line
from backglance.models.runtime import LOAD_LOCK, load_model, pretrained

with LOAD_LOCK:  # transformers' lazy imports are not thread-safe.
    from backglance.models.embedded.engine import Engine
    from backglance.models.embedded.smolvlm import SmolVLMEngine


def load_engine(source: str, adapter: Path | None, context: int) -> Engine:
    processor = pretrained("AutoProcessor", source)
    if not getattr(processor, "chat_template", None):
        raise InputError(f"Model {source!r} cannot chat: it has no chat template.")
    model = load_model("AutoModelForImageTextToText", source)
    if adapter:
        model = _adapted(model, adapter)
    engine = SmolVLMEngine if model.config.model_type in ("smolvlm", "idefics3") else Engine
    return engine(model, processor, context)


def _adapted(model: Any, adapter: Path) -> Any:
    try:
        with LOAD_LOCK:
            from peft import PeftModel

            return PeftModel.from_pretrained(model, str(adapter)).merge_and_unload()
    except ImportError:
        raise InputError("Setting adapter needs the peft package: pip install peft") from None
    except (OSError, ValueError, RuntimeError) as error:
        cause = first_line(error)
        raise InputError(f"The adapter in {adapter} does not fit the model: {cause}") from error
