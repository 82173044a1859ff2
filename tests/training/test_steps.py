"""Real GRPO steps on a real model. The graph's other calls go to the fake, as to a server."""

from importlib.util import find_spec

import pytest

from backglance.evals.datasets import DATASETS
from backglance.evals.training.plan import TrainingPlan
from backglance.evals.training.puzzles import write_puzzles
from backglance.models.chat import open_chat, user
from backglance.settings import load_settings
from support.stories import library

pytestmark = [
    pytest.mark.training,
    pytest.mark.skipif(not find_spec("trl"), reason="needs the train extra"),
]

MODEL = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
CALL = '<tool_call>{"name": "detect", "arguments": {"time": 0.5, "name": "red ball"}}</tool_call>'


def test_tool_output_is_masked_the_weights_move_and_the_adapter_loads(tmp_path):
    import torch

    from backglance.evals.training.grpo import ToolTrainer

    sample = DATASETS["custom"].load(write_puzzles(tmp_path, 2))[1]
    sample = sample.model_copy(update={"at": 0.75})  # Fewer frames to encode.
    plan = TrainingPlan(
        steps=1, questions=1, group=2, call_cost=0.25, max_tokens=8, learning_rate=1e-3
    )
    out, steps = tmp_path / "adapter", []
    trainer = ToolTrainer(library(method="eventmem"), MODEL, [sample], plan, out, steps.append)
    tokenizer = trainer.policy.engine.tokenizer

    # A model this small never writes a call unaided, so one rollout's first turn is given to it.
    given = [tokenizer.encode(CALL + "<end_of_utterance>", add_special_tokens=False)]
    turns, draw = [], trainer.policy.sample

    def sample_turn():
        turns.append(given.pop() if given else draw())
        return turns[-1]

    scored, score = [], trainer._get_per_token_logps_and_entropies

    def spy(model, ids, attention, kept, **options):
        logps, *rest = score(model, ids, attention, kept, **options)
        logps.retain_grad()
        scored.append((ids[0, -kept:], logps, options["images"][0]))
        return (logps, *rest)

    trainer.policy.sample, trainer._get_per_token_logps_and_entropies = sample_turn, spy
    trainer.train()

    assert [step["calls"] for step in steps] == [0.5]
    assert steps[0]["reward"] == (sample.key == "A") - 0.125  # The fake always answers A.
    alone, called = sorted(scored, key=lambda one: len(one[0]))
    ids, logps, images = called
    moved = logps.grad[0] != 0
    assert ids[moved].tolist() == turns[0] + turns[1]
    masked = tokenizer.decode(ids[~moved])
    assert "found, at" in masked and "<image>" in masked
    assert len(images) == len(alone[2]) + 1
    assert (logps.grad[0][moved] > 0).all()  # The costly call is made less likely.

    chat = open_chat(load_settings(model=MODEL, adapter=out))
    assert chat.text([user("What colour is snow?")], max_tokens=2)
    trained, loaded = (
        engine.model.model.text_model.layers[0].self_attn.q_proj
        for engine in (trainer.policy.engine, chat.model._engine)
    )
    base, change = trained.base_layer.weight, trained.get_delta_weight("default")
    assert not torch.equal(loaded.weight, base)
    torch.testing.assert_close(loaded.weight, (base + change).to(base.dtype))
