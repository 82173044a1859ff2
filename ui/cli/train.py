"""`backglance train`: teach a model when to call which tool."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from backglance.errors import InputError, require
from backglance.evals.training.plan import CHECKPOINT, TrainingPlan
from backglance.ui.cli.arguments import add_json
from backglance.ui.cli.eval import add_dataset
from backglance.ui.cli.terminal import open_library, show, show_json, tell

if TYPE_CHECKING:
    from backglance.evals.sample import EvalSample


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_dataset(parser)
    add("--out", metavar="DIR", type=Path, default="out/adapter", help="default: %(default)s")
    add("--base", metavar="NAME", help="the weights to train (default: the model's)")
    add("--teacher", metavar="FILE", type=Path, help="an eval's records.jsonl, to warm start from")
    for name, field in TrainingPlan.model_fields.items():
        if field.annotation is bool:
            add(_flag(name), action="store_true", help=field.description)
        else:
            add(_flag(name), metavar="N", help=f"{field.description} (default: {field.default:g})")
    add_json(parser)


def run(args: argparse.Namespace, overrides: dict[str, Any]) -> int:
    from backglance.evals.datasets import DATASETS
    from backglance.evals.training.lessons import Teacher
    from backglance.graph.presets import method_named

    plan = _plan(args)
    seen, unseen = _split(DATASETS[args.dataset].load(args.path, args.videos), plan)
    require("train", "peft")
    if (args.out / "adapter_config.json").exists() and not (args.out / CHECKPOINT).exists():
        raise InputError(f"{args.out} already holds an adapter. Give another --out.")
    if overrides.get("profile", "capable").lower() != "capable":
        raise InputError("Only the capable profile calls tools, so only it can be trained.")
    with open_library(overrides | {"profile": "capable"}, announce=False) as library:
        settings = library.settings
        if not (tools := method_named(settings.method, "capable", settings.ablate).tools):
            raise InputError(f"The {settings.method} method has no tools to learn.")
        if settings.adapter:
            raise InputError("Training starts from the base model. Unset the adapter.")
        teacher = args.teacher and Teacher(args.teacher, seen, tools)
        args.out.mkdir(parents=True, exist_ok=True)
        from backglance.evals.training.grpo import ToolTrainer
        from backglance.evals.training.run import rewards, train

        base = args.base or library.models.chat.name
        result = train(ToolTrainer(library, base, plan), teacher, seen, unseen, args.out, tell)
    if args.json:
        show_json(result)
    else:
        show(f"The adapter for {base} is in {args.out}.")
        for stage, reward in rewards(result).items():
            show(f"Reward on {len(unseen)} unseen questions, {stage}: {reward:.2f}")
    if plan.steps and not any(step["grad_norm"] for step in result["steps"]):
        tell("GRPO learned nothing: no rollout did better than another of the same question.")
    return 0


def _plan(args: argparse.Namespace) -> TrainingPlan:
    given = {name: getattr(args, name) for name in TrainingPlan.model_fields}
    try:
        return TrainingPlan(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{_flag(str(problem['loc'][0]))}: {problem['msg']}.") from None


def _split(
    samples: list[EvalSample], plan: TrainingPlan
) -> tuple[list[EvalSample], list[EvalSample]]:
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
