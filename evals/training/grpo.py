"""GRPO on TRL. A rollout is a whole question through the graph; only its tool turns are scored."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import mean
from typing import Any

import datasets
import torch
from langchain_core.caches import InMemoryCache
from peft import LoraConfig
from transformers import PrinterCallback, TrainerCallback
from trl import GRPOConfig, GRPOTrainer

from backglance.api import Backglance
from backglance.errors import InputError, ModelError, ModelUnavailableError
from backglance.evals.run import by_video
from backglance.evals.runner import Protocol, ask_sample, open_for, watch_for
from backglance.evals.sample import EvalSample
from backglance.evals.training.plan import TrainingPlan
from backglance.evals.training.policy import Policy, Rollout, SharedModel
from backglance.models.embedded.engine import Engine
from backglance.models.embedded.model import EmbeddedModel
from backglance.models.runtime import device, load_model, pretrained

# The language model only: by default vLLM applies no LoRA to a vision tower.
TARGETS = r".*\.(language_model|text_model)\..*\.(q|k|v|o|gate|up|down)_proj"


class ToolTrainer(GRPOTrainer):  # type: ignore[misc]
    """Takes over the tool turns of `library`, and without a server its other calls too."""

    def __init__(
        self,
        library: Backglance,
        source: str,
        samples: Sequence[EvalSample],
        plan: TrainingPlan,
        out: Path,
        on_step: Callable[[dict[str, float]], None] = lambda _: None,
    ) -> None:
        context = EmbeddedModel(source=source).context_length()
        processor = pretrained("AutoProcessor", source)
        model = load_model("AutoModelForImageTextToText", source)
        model.name_or_path = source  # The adapter names its base by this.
        super().__init__(
            model,
            reward_funcs=_reward,
            args=_config(plan, out),
            train_dataset=datasets.Dataset.from_dict({"prompt": [s.id for s in samples]}),
            processing_class=processor,
            peft_config=LoraConfig(r=plan.rank, lora_alpha=2 * plan.rank, target_modules=TARGETS),
            callbacks=[_Keeper(out, on_step)],
        )
        self.remove_callback(PrinterCallback)
        self.rollout_func = self._roll_out
        self._library, self._plan = library, plan
        self._samples = {sample.id: sample for sample in samples}
        self._protocol = Protocol(hearing=library.settings.hearing)
        self._rollouts: list[Rollout] = []

        # The plain engine, since cached work would outlive the weights that it was done with.
        engine = Engine(model, processor, context)
        self.policy = Policy(engine, self._get_image_inputs, plan.max_tokens)
        chat = library.models.chat
        chat.call_tools = self.policy.call_tools  # type: ignore[method-assign]
        if isinstance(chat.model, EmbeddedModel):
            chat.model = SharedModel(source=source, max_tokens=plan.max_tokens).share(engine)

    def watch(self, samples: Sequence[EvalSample]) -> Iterator[Path]:
        """Build memory before the weights move, and yield each video once it is ready."""
        for of in by_video(samples):
            with self._generating():
                watch_for(self._library, of, self._protocol)
            yield of[0].video

    def measure(self, samples: Sequence[EvalSample]) -> dict[str, Any]:
        """The mean reward without exploring, and the calls that were made."""
        with self._generating():
            played = [self._play(sample, 1, explore=False)[0] for sample in samples]
        return {
            "questions": len(samples),
            "reward": mean(self._reward_of(*one) for one in played),
            "failed": sum(right is None for _, right in played),
            "calls": dict(Counter(name for rollout, _ in played for name in rollout.calls)),
        }

    def _play(
        self, sample: EvalSample, times: int, explore: bool
    ) -> list[tuple[Rollout, bool | None]]:
        """Each rollout, and whether it ended right; None if the model gave no usable answer."""
        video = open_for(self._library, sample, self._protocol)
        # The other calls are greedy, so rollouts that ask the same need ask only once.
        model, played = self._library.models.chat.model, []
        model.cache, self.policy.explore = InMemoryCache(), explore
        try:
            for _ in range(times):
                self.policy.rollout, right = Rollout(), None
                try:
                    record = ask_sample(
                        self._library, video, sample, self._protocol, video.duration, None
                    )
                    right = record.correct
                except ModelUnavailableError:
                    raise
                except ModelError:
                    pass
                played.append((self.policy.rollout, right))
        finally:
            model.cache = None
        return played

    def _reward_of(self, rollout: Rollout, right: bool | None) -> float:
        return bool(right) - self._plan.call_cost * len(rollout.calls)

    def _roll_out(self, prompts: list[str], _: object) -> dict[str, Any]:
        """TRL repeats each prompt, here a question's id, once for each rollout of its group."""
        size = self._plan.group
        with self._generating():
            groups = [self._play(self._samples[id_], size, True) for id_ in prompts[::size]]
        played = [one for group in groups for one in group]
        self._rollouts = [rollout for rollout, _ in played]
        batch: dict[str, Any] = {"prompt_ids": [], "completion_ids": [], "env_mask": []}
        for rollout, right in played:
            if not rollout.ids:  # The graph never offered the tools: there is nothing to score.
                rollout.extend([self._tokenizer.eos_token_id] * 2, written=False)
            first = rollout.written.index(1) if any(rollout.written) else 1
            batch["prompt_ids"].append(rollout.ids[:first])
            batch["completion_ids"].append(rollout.ids[first:])
            batch["env_mask"].append(rollout.written[first:])
            self._log_metric("calls", len(rollout.calls))
            self._log_metric("failed", right is None)
        return batch | {"logprobs": None, "earned": [self._reward_of(*one) for one in played]}

    def _generate(self, prompts: list[str]) -> tuple[Any, ...]:
        # TRL takes no images from a rollout function, and the loss has to see them.
        *rest, _ = super()._generate(prompts)
        return (*rest, [rollout.images for rollout in self._rollouts])

    @contextmanager
    def _generating(self) -> Iterator[None]:
        training = self.model.training
        self.model.eval()
        try:
            yield
        finally:
            self.model.train(training)


def _reward(earned: list[float], **_: Any) -> list[float]:
    return earned


def _config(plan: TrainingPlan, out: Path) -> GRPOConfig:
    gpu = device().type == "cuda"
    if gpu and torch.cuda.device_count() > 1:
        raise InputError("Training uses one GPU. Choose it with CUDA_VISIBLE_DEVICES.")
    return GRPOConfig(
        output_dir=str(out),
        max_steps=plan.steps,
        learning_rate=plan.learning_rate,
        lr_scheduler_type="constant",
        num_generations=plan.group,
        per_device_train_batch_size=1,
        gradient_accumulation_steps=plan.group * plan.questions,
        loss_type="grpo",
        seed=plan.seed,
        use_cpu=device().type == "cpu",
        bf16=False,  # The weights are already in the precision that the hardware has.
        activation_checkpointing=gpu,
        dataloader_pin_memory=False,
        logging_steps=1,
        log_multimodal=False,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )


class _Keeper(TrainerCallback):
    """Saves the adapter at every step, so that an interrupted run leaves its last one."""

    def __init__(self, out: Path, on_step: Callable[[dict[str, float]], None]) -> None:
        self._out, self._on_step = out, on_step

    def on_log(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        if "reward" in (logs := given["logs"]):
            given["model"].save_pretrained(str(self._out), save_embedding_layers=False)
            figures = {name: logs[name] for name in ("reward", "calls", "failed", "grad_norm")}
            self._on_step({"step": state.global_step, **figures})
