"""The engine for any image-text-to-text model that transformers loads."""

from collections.abc import Callable, Iterable
from itertools import tee
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import LogitsProcessorList, StoppingCriteriaList

from backglance.errors import InputError, first_line
from backglance.models.embedded.engine import Draft, Engine
from backglance.models.embedded.prompt import PendingCall, Prompter
from backglance.models.messages import open_image
from backglance.models.runtime import infer, load_model, pretrained


class GeneralEngine(Engine):
    """Leaves the model's own `generate` to deal with its images, positions and cache."""

    def __init__(self, source: str, adapter: Path | None, context: int) -> None:
        self.processor = processor = pretrained("AutoProcessor", source)
        if not getattr(processor, "chat_template", None):
            raise InputError(f"Model {source!r} cannot chat: it has no chat template.")
        if hasattr(processor.image_processor, "do_image_splitting"):
            processor.image_processor.do_image_splitting = False
        model = load_model("AutoModelForImageTextToText", source)
        self.model = _adapted(model, adapter) if adapter else model
        stops = np.ravel(model.generation_config.eos_token_id).tolist()
        super().__init__(
            processor.tokenizer.backend_tokenizer,
            Prompter.of(processor),
            {*stops, processor.tokenizer.eos_token_id} - {None},
            model.config.get_text_config().vocab_size,
            context,
        )

    def run(self, calls: Iterable[PendingCall], pause: Callable[[], None]) -> None:
        tries = list(tee(calls))  # A second try, on the CPU, needs the same calls again.

        def answer() -> None:
            with torch.inference_mode():
                Engine.run(self, (call for call in tries.pop() if not call.reply.done()), pause)

        infer(self.model, answer)

    def generate(self, arriving: Iterable[Draft], pause: Callable[[], None]) -> list[Draft]:
        # Never pauses: some models keep the running batch's positions on themselves.
        if not (drafts := list(arriving)):
            return []

        def choose(_: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
            forced = torch.full_like(scores, -torch.inf)
            for row, draft in enumerate(drafts):
                forced[row, draft.extend(scores[row].float().cpu().numpy())] = 0
            return forced

        def ended(ids: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
            return torch.tensor([bool(draft.ended) for draft in drafts], device=ids.device)

        inputs = self._inputs(drafts).to(self.model.device, self.model.dtype)
        self.model.generate(
            **inputs,
            do_sample=False,
            repetition_penalty=1.0,
            max_new_tokens=self.context - min(len(draft.prompt_ids) for draft in drafts),
            logits_processor=LogitsProcessorList([choose]),
            stopping_criteria=StoppingCriteriaList([ended]),
        )
        return drafts

    def tokenize(self, draft: Draft) -> list[int]:
        return list(self._inputs([draft])["input_ids"][0].tolist())

    def _inputs(self, drafts: list[Draft]) -> Any:
        images = [[open_image(block) for block in draft.images] for draft in drafts]
        start = self.processor.tokenizer.bos_token
        return self.processor(
            text=[draft.prompt for draft in drafts],
            images=images if any(images) else None,
            add_special_tokens=not (start and drafts[0].prompt.startswith(start)),
            padding=True,
            padding_side="left",
            return_tensors="pt",
        )


def _adapted(model: Any, adapter: Path) -> Any:
    try:
        from peft import PeftModel

        return PeftModel.from_pretrained(model, str(adapter)).merge_and_unload()
    except ImportError:
        raise InputError("Setting adapter needs the peft package: pip install peft") from None
    except (OSError, ValueError, RuntimeError) as error:
        cause = first_line(error)
        raise InputError(f"The adapter in {adapter} does not fit the model: {cause}") from error
