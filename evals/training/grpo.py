"""The two kinds of step, and the measure. A rollout is a whole question through the graph."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import starmap
from random import Random
from statistics import mean, pstdev
from typing import Any

import torch

from backglance.api import Backglance
from backglance.evals.sample import EvalSample
from backglance.evals.training.game import Game, Position
from backglance.evals.training.lessons import Teacher
from backglance.evals.training.plan import TrainingPlan
from backglance.evals.training.policy import Policy, Turn


@dataclass
class Rollout:
    sample: EvalSample
    turns: list[Turn] = field(default_factory=list)
    position: Position = field(default_factory=Position)


class ToolTrainer:
    """Each step follows from the seed and its number alone, so a resumed run is the same run."""

    def __init__(self, library: Backglance, source: str, plan: TrainingPlan) -> None:
        self.plan, self.policy = plan, Policy(source, plan)
        # An answer by a model that sees the frames would say nothing of one that does not.
        self.game = Game(library, alone=not self.policy.sees)
        chat: Any = library.models.chat
        if chat.where == "embedded" and chat.name == source:  # A small model loops to its limit.
            write, most = chat.dialect.write, plan.max_tokens
            chat.dialect.write = lambda sent, how, n, *more: write(sent, how, min(n, most), *more)
        self.optimizer = torch.optim.AdamW(self.policy.weights.values(), fused=True)

    def imitate(self, teacher: Teacher, step: int) -> dict[str, float]:
        asked = Random(f"{self.plan.seed} warm {step}").choices(teacher.samples, k=2)
        turns = [Counter(starmap(self.policy.taught, teacher.lessons(self.game, s))) for s in asked]
        return self._update(turns, self.plan.warm_rate * (1 - (step - 1) / self.plan.warm_steps))

    def reinforce(self, samples: Sequence[EvalSample], step: int) -> dict[str, float]:
        """One update for each batch of rollouts, so GRPO's ratio is 1 and needs no clipping."""
        plan, chance = self.plan, Random(f"{self.plan.seed} {step}")
        if step == 1:  # Afresh and without momentum, which overshoots until no choice is left.
            self.optimizer.state.clear()
            self.optimizer.param_groups[0]["betas"] = 0.0, 0.999
        torch.manual_seed(chance.getrandbits(63))
        asked = chance.sample(samples, plan.questions)
        rollouts = self.roll_out([sample for sample in asked for _ in range(plan.group)], True)
        groups = (rollouts[at : at + plan.group] for at in range(0, len(rollouts), plan.group))
        turns = [self._advantages(group, chance) for group in groups]
        return self._update(turns, plan.learning_rate) | {
            "reward": mean(map(self._reward, rollouts)),
            "calls": mean(len(one.position.calls) for one in rollouts),
            "failed": mean(one.position.right is None for one in rollouts),
        }

    def measure(self, samples: Sequence[EvalSample]) -> dict[str, Any]:
        """The figures without exploring, and the calls that each kind of question led to."""
        rollouts = self.roll_out(samples, explore=False)
        routes: dict[str, Counter[str]] = defaultdict(Counter)
        for one in rollouts:
            routes[" ".join(one.sample.tags)][" ".join(one.position.calls) or "no call"] += 1
        return {
            "questions": len(samples),
            "reward": mean(map(self._reward, rollouts)),
            "accuracy": mean(bool(one.position.right) for one in rollouts),
            "failed": sum(one.position.right is None for one in rollouts),
            "calls": dict(Counter(name for one in rollouts for name in one.position.calls)),
            "routes": {kind: dict(counts) for kind, counts in routes.items()},
        }

    def roll_out(self, samples: Sequence[EvalSample], explore: bool) -> list[Rollout]:
        going = rollouts = list(map(Rollout, samples))
        while going:
            for one in going:
                one.position = self.game.play(one.sample, list(map(self.policy.text, one.turns)))
            going = [r for r in going if r.position.messages and len(r.turns) < self.plan.turns]
            prompts = [self.policy.prompt(one.position) for one in going]
            for one, turn in zip(going, self.policy.write(prompts, explore), strict=True):
                one.turns.append(turn)
        return rollouts

    def _advantages(self, group: Sequence[Rollout], chance: Random) -> dict[Turn, float]:
        rewards, total = list(map(self._reward, group)), defaultdict[Turn, float](float)
        if self.plan.shuffle_rewards:
            chance.shuffle(rewards)
        for rollout, reward in zip(group, rewards, strict=True):
            for turn in rollout.turns:
                total[turn] += (reward - mean(rewards)) / (pstdev(rewards) or 1) / len(group)
        return {turn: weight for turn, weight in total.items() if abs(weight) > 1e-6}

    def _update(self, questions: Sequence[Mapping[Turn, float]], rate: float) -> dict[str, float]:
        loss = mean(map(self.policy.learn, questions))
        norm = torch.nn.utils.clip_grad_norm_(self.policy.weights.values(), 1.0)
        self.optimizer.param_groups[0]["lr"] = rate
        self.optimizer.step()
        self.optimizer.zero_grad()
        return {"loss": loss, "grad_norm": float(norm)}

    def _reward(self, rollout: Rollout) -> float:
        return bool(rollout.position.right) - self.plan.call_cost * len(rollout.position.calls)
