"""Loads the embedded model's weights, and picks the engine that suits them."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from transformers import AutoModelForImageTextToText, AutoProcessor

from backglance.errors import InputError, ModelUnavailableError
from backglance.models.embedded_engine import Engine
from backglance.models.embedded_smolvlm import SmolVLMEngine
from backglance.models.runtime import device, dtype, fetch


def load_engine(source: str, adapter: Path | None, context: int) -> Engine:
    if adapter and not find_spec("peft"):
        raise InputError("Setting adapter needs the peft package: pip install peft")
    folder = fetch(source)
    try:
        processor = AutoProcessor.from_pretrained(folder)
        model: Any = AutoModelForImageTextToText.from_pretrained(folder, dtype=dtype())
        if adapter:
            from peft import PeftModel

            model = PeftModel.from_pretrained(model, str(adapter)).merge_and_unload()
        model.to(device()).eval()
    except Exception as error:  # Damaged weights, a missing package and no memory all differ.
        cause = " ".join(str(error).split())[:300]
        raise ModelUnavailableError(f"Cannot load {source}: {cause}") from error
    engine = SmolVLMEngine if model.config.model_type in ("smolvlm", "idefics3") else Engine
    return engine(model, processor, context)
