"""A training run from wherever it had got to, and the files that it leaves."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from zlib import crc32

import torch

from backglance.errors import InputError
from backglance.evals.files import write_json
from backglance.evals.run import by_video
from backglance.evals.runner import watch_for
from backglance.evals.sample import EvalSample
from backglance.evals.training.grpo import ToolTrainer
from backglance.evals.training.lessons import Teacher
from backglance.evals.training.plan import CHECKPOINT

STEP = "Step {step}: reward {reward:.2f}, {calls:.1f} calls a question, {failed:.0%} unanswered"
STAGES = {"untrained": "before", "warm_start": "warm_start", "grpo": "after"}  # By their keys.


def train(
    trainer: ToolTrainer,
    teacher: Teacher | None,
    seen: Sequence[EvalSample],
    unseen: Sequence[EvalSample],
    out: Path,
    tell: Callable[[str], None],
) -> dict[str, Any]:
    plan, weights = trainer.plan, trainer.policy.weights
    setup = _setup(trainer, teacher, [*seen, *unseen])
    result: dict[str, Any] = {"warm_steps": [], "steps": []} | dict.fromkeys(STAGES.values())
    if (out / CHECKPOINT).exists():
        result = _resume(trainer, setup, out)
        tell(f"Resuming after {len(result['warm_steps']) + len(result['steps'])} steps.")
    result |= setup | {"plan": dict(plan)}
    for of in by_video([*seen, *unseen]):
        watch_for(trainer.game.library, of, trainer.game.protocol)
        tell(f"{of[0].video.name} is watched.")

    def save() -> None:
        state = {"result": result, "weights": weights, "optimizer": trainer.optimizer.state_dict()}
        torch.save(state, out / "checkpoint.part")
        (out / "checkpoint.part").replace(out / CHECKPOINT)
        trainer.policy.model.save_pretrained(str(out), save_embedding_layers=False)
        write_json(out / "training.json", result)

    def measure(key: str) -> None:
        if unseen and not result[key]:
            tell(f"Asking {len(unseen)} unseen questions.")
            result[key] = trainer.measure(unseen)
            save()

    measure("before")
    if teacher:
        for step in range(len(result["warm_steps"]) + 1, plan.warm_steps + 1):
            result["warm_steps"].append(done := {"step": step} | trainer.imitate(teacher, step))
            save()
            tell("Warm start {step}: loss {loss:.1f}".format(**done))
        measure("warm_start")
    for step in range(len(result["steps"]) + 1, plan.steps + 1):
        result["steps"].append(done := {"step": step} | trainer.reinforce(seen, step))
        result["after"] = None
        save()
        tell(STEP.format(**done))
    if result["steps"]:
        measure("after")
    save()  # The last sitting may have stopped between its checkpoint and its adapter.
    return result


def rewards(result: dict[str, Any]) -> dict[str, float]:
    return {stage: result[key]["reward"] for stage, key in STAGES.items() if result[key]}


def _setup(
    trainer: ToolTrainer, teacher: Teacher | None, samples: Sequence[EvalSample]
) -> dict[str, Any]:
    """What must stay the same for a run to be resumed, beside its plan."""
    library = trainer.game.library
    # Without their folders, since a dataset may move.
    asked = [(s.video.name, s.model_dump_json(exclude={"video", "subtitles"})) for s in samples]
    return library.settings.model_dump(include={"method", "ablate", "hearing", "detector"}) | {
        "model": trainer.policy.base.name_or_path,
        "chat_model": library.models.chat.name,
        "dataset": crc32(repr(asked).encode()),
        "teacher": crc32(repr(teacher.content()).encode()) if teacher else 0,
    }


def _resume(trainer: ToolTrainer, setup: dict[str, Any], out: Path) -> dict[str, Any]:
    """Restore the trainer, and return the record so far."""
    plan, path = trainer.plan, out / CHECKPOINT
    try:
        state = torch.load(path, map_location="cpu")
        weights, optimizer = state["weights"], state["optimizer"]
        result: dict[str, Any] = state["result"]
        was, done = result | result["plan"], len(result["steps"])
    except Exception as error:  # torch has many kinds for a file that is not its own.
        problem = f"{path} cannot be read as a checkpoint of `backglance train`."
        raise InputError(f"{problem} Give another --out.") from error
    now = setup | plan.model_dump(exclude={"steps", "call_cost"})
    if changed := ", ".join(name for name in now if was.get(name) != now[name]):
        raise InputError(f"{out} holds a run that differs in {changed}. Give another --out.")
    if plan.steps < done:
        raise InputError(
            f"{out} holds a run of {done} steps. Raise --steps, or give another --out."
        )
    trainer.policy.model.load_state_dict(weights, strict=False)
    trainer.optimizer.load_state_dict(optimizer)
    if rise := plan.call_cost - was["call_cost"]:  # Rewards compare only at one cost.
        for stage in filter(None, map(result.get, STAGES.values())):
            calls = sum(stage["calls"].values()) / stage["questions"]
            stage["reward"] = stage["accuracy"] - plan.call_cost * calls
        for step in result["steps"]:
            step["reward"] -= rise * step["calls"]
    return result
