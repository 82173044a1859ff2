"""`make train-demo`: a warm start and GRPO on generated videos, and what each adds on unseen ones.

usage: train_demo.py [--out DIR] [flags of `backglance train`]
"""

import argparse
import sys
from pathlib import Path

from matplotlib.figure import Figure

from backglance.app import main
from backglance.evals.datasets import DATASETS
from backglance.evals.files import read_json, write_json
from backglance.evals.sample import EvalRecord
from backglance.evals.training.puzzles import write_puzzles
from backglance.graph.results import Answer, Citation, Step

VIDEOS = 48
RECIPE = """--method eventmem --base HuggingFaceTB/SmolLM2-135M-Instruct --holdout 18 --rank 8
--max-tokens 64 --turns 2 --warm-steps 20 --warm-rate 2e-3
--steps 8 --questions 6 --group 6 --learning-rate 7e-5"""


def solved(sample):
    """What `eval` would record of a teacher that knows which tool to call. No model is run."""
    kind, time = sample.tags[0].removeprefix("kinds:"), sample.evidence[0][0]
    calls = {
        "written": [Step(node="tools", tool="read_text", arguments={"time": time})],
        "count": [Step(node="tools", tool="detect", arguments={"time": time, "name": "red ball"})],
        "length": [],
    }
    cited = Citation(kind="screen_text" if kind == "written" else "frame", start=time, end=time)
    answer = Answer(
        text=sample.option(sample.key),
        choice=sample.key,
        status="answered",
        citations=[cited],
        trace=calls[kind],
    )
    return EvalRecord(sample=sample, response=sample.key, correct=True, answer=answer.model_dump())


def plot(result, rewards, path):
    figure = Figure((9, 3.5), layout="constrained")
    warm, grpo = figure.subplots(1, 2)
    for axes, key, name in (warm, "warm_steps", "loss"), (grpo, "steps", "reward"):
        points = [step["step"] for step in result[key]], [step[name] for step in result[key]]
        axes.plot(*points, "k.-", label="in training, sampled")
        axes.set(xlabel="step", ylabel=name, title="Warm start" if axes is warm else "GRPO")
    for number, (stage, reward) in enumerate(rewards.items()):
        grpo.axhline(reward, color=f"C{number}", linestyle="--", label=f"unseen, {stage}")
    figure.legend(*grpo.get_legend_handles_labels(), loc="outside right center")
    figure.savefig(path)


def demo(out, flags, shared):
    """Runs share their videos, and the memory of them."""
    check = argparse.ArgumentParser(usage=argparse.SUPPRESS, add_help=False)
    check.add_argument("--holdout", type=int)
    if check.parse_known_args([*RECIPE.split(), *flags])[0].holdout < 1:
        check.error("the demo measures on unseen videos, so --holdout must be at least 1")
    questions, teacher = shared / "puzzles/questions.jsonl", shared / "puzzles/teacher.jsonl"
    if not teacher.exists():
        samples = DATASETS["custom"].load(write_puzzles(questions.parent, VIDEOS))
        teacher.write_text("".join(solved(one).model_dump_json() + "\n" for one in samples))
    places = [questions, "--teacher", teacher, "--out", out, "--home", shared / "memory"]
    if code := main(["train", "custom", *map(str, places), *RECIPE.split(), *flags]):
        return code
    from backglance.evals.training.run import rewards

    result = read_json(out / "training.json")
    write_json(out / "holdout.json", {"questions": result["before"]["questions"]} | rewards(result))
    plot(result, rewards(result), out / "curve.png")
    print(f"See {out / 'holdout.json'} and {out / 'curve.png'}.")
    return 0


if __name__ == "__main__":
    shared = Path("out/train-demo")
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--out", type=Path, default=shared)
    args, flags = parser.parse_known_args()
    sys.exit(demo(args.out, flags, shared))
