"""`backglance train`: teach a model when to call which tool."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from backglance.errors import InputError, require
from backglance.evals.training.plan import TrainingPlan
from backglance.ui.cli.arguments import add_json
from backglance.ui.cli.eval import add_dataset
from backglance.ui.cli.terminal import open_library, show, show_json, tell

if TYPE_CHECKING:
    from backglance.evals.sample import EvalSample


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_dataset(parser)
    add("--out", metavar="DIR", type=Path, default="out/adapter", help="default: %(default)s")
    add("--base", metavar="NAME", help="with a server: the weights to train (default: its model)")
    for name, field in TrainingPlan.model_fields.items():
        add(_flag(name), metavar="N", help=f"{field.description} (default: {field.default:g})")
    add_json(parser)


def run(args: argparse.Namespace, overrides: dict[str, Any]) -> int:
    from backglance.evals.datasets import DATASETS
    from backglance.evals.files import write_json
    from backglance.graph.presets import method_named

    plan = _plan(args)
    seen, unseen = _split(DATASETS[args.dataset].load(args.path, args.videos), plan)
    require("train", "trl", "peft", "datasets")
    if (args.out / "adapter_config.json").exists():
        raise InputError(f"{args.out} already holds an adapter. Give another --out.")
    if overrides.get("profile", "capable").lower() != "capable":
        raise InputError("Only the capable profile calls tools, so only it can be trained.")
    with open_library(overrides | {"profile": "capable"}, announce=False) as library:
        settings = library.settings
        if not method_named(settings.method, "capable", settings.ablate).tools:
            raise InputError(f"The {settings.method} method has no tools to learn.")
        if settings.adapter:
            raise InputError("Training starts from the base model. Unset the adapter.")
        if args.base and not settings.base_url:
            raise InputError("--base goes with a server. Without one, name the model by --model.")
        args.out.mkdir(parents=True, exist_ok=True)
        base = args.base or library.models.chat.name
        from backglance.evals.training.grpo import ToolTrainer

        result: dict[str, Any] = {"model": base, "method": settings.method, "plan": dict(plan)}
        result["steps"] = []

        def note(step: dict[str, float]) -> None:
            result["steps"].append(step)
            write_json(args.out / "training.json", result)
            tell(
                "Step {step}: reward {reward:.2f}, {calls:.1f} calls a question, "
                "{failed:.0%} without a usable answer".format(**step)
            )

        trainer = ToolTrainer(library, base, seen, plan, args.out, note)
        for video in trainer.watch(seen + unseen):
            tell(f"{video.name} is watched.")
        result["before"] = trainer.measure(unseen) if unseen else None
        trainer.train()
        result["after"] = trainer.measure(unseen) if unseen else None
    write_json(args.out / "training.json", result)
    if args.json:
        show_json(result)
    else:
        show(f"The adapter for {base} is in {args.out}.")
        for when in ("before", "after") if unseen else ():
            show(f"Reward on {len(unseen)} unseen questions {when}: {result[when]['reward']:.2f}")
    if not any(step["grad_norm"] for step in result["steps"]):
        tell("Nothing was learned: no rollout did better than another of the same question.")
    return 0


def _plan(args: argparse.Namespace) -> TrainingPlan:
    given = {name: getattr(args, name) for name in TrainingPlan.model_fields}
    try:
        return TrainingPlan(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{_flag(str(problem['loc'][0]))}: {problem['msg']}.") from None


def _split(
    samples: list["EvalSample"], plan: TrainingPlan
) -> tuple[list["EvalSample"], list["EvalSample"]]:
    """Questions to train on, and those of the videos that are held out."""
    from backglance.evals.run import shuffled_videos

    usable = [s for s in samples if s.key is not None and s.form != "alert" and not s.conversation]
    videos = shuffled_videos(usable)
    if missing := [of[0].video for of in videos if not of[0].video.exists()]:
        raise InputError(f"{missing[0]} is missing. Name the videos' folder: --videos.")
    seen = [sample for of in videos[plan.holdout :] for sample in of]
    if len(seen) < plan.questions:
        raise InputError(
            f"A step takes {plan.questions} questions, and {len(seen)} can be trained on. "
            "Lower --questions or --holdout."
        )
    return seen, [sample for of in videos[: plan.holdout] for sample in of]


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
