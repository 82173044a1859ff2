"""Real steps on real or tiny models. The graph's other calls go to the fake, as to a server."""

import json
from importlib.util import find_spec
from pathlib import Path
from random import Random

import pytest

from backglance.evals.datasets import DATASETS
from backglance.evals.training.game import Position
from backglance.evals.training.plan import TrainingPlan
from backglance.evals.training.puzzles import write_puzzles
from backglance.models.chat import open_chat, user
from backglance.models.runtime import pretrained
from backglance.settings import load_settings
from support.cli import Cli
from support.stories import library
from support.teaching import DETECT, taught_by_eval

pytestmark = [
    pytest.mark.training,
    pytest.mark.skipif(not find_spec("peft"), reason="needs the train extra"),
]

if find_spec("peft"):
    import torch
    from safetensors.torch import load_file
    from transformers import AutoConfig, AutoModelForCausalLM

    from backglance.evals.training.grpo import Rollout, ToolTrainer
    from backglance.evals.training.policy import Policy, Prompt, Turn

VISION, TEXT = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct", "HuggingFaceTB/SmolLM2-135M-Instruct"


LAYERS = {
    "llama": {},
    "lfm2": {"layer_types": ["conv", "full_attention"], "num_key_value_heads": 2},
    "gemma3_text": {"sliding_window": 4, "head_dim": 8, "num_key_value_heads": 2},
}


@pytest.fixture(scope="module")
def tiny(request, tmp_path_factory):
    """A text model of random weights, large enough for its context to matter."""
    kind = getattr(request, "param", "llama")
    folder, tokenizer = tmp_path_factory.mktemp("tiny"), pretrained("AutoTokenizer", TEXT)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2}
    config = AutoConfig.for_model(
        kind, vocab_size=49152, num_hidden_layers=2, initializer_range=0.5, **sizes, **LAYERS[kind]
    )
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.fixture(autouse=True)
def exact(request, monkeypatch):
    if "tiny" in request.fixturenames:
        monkeypatch.setattr("backglance.models.runtime.dtype", lambda: torch.float32)


def plain_loss(policy, turn):
    prompt = policy.tokenizer.encode(turn.prompt.text)
    labels = torch.tensor([[-100] * len(prompt) + list(turn.reply)])
    mean = policy.base(torch.tensor([prompt + list(turn.reply)]), labels=labels).loss
    return mean * len(turn.reply)


@pytest.mark.parametrize("tiny", LAYERS, indirect=True)
def test_a_tree_of_turns_has_the_gradient_of_their_replies_alone(tiny):
    policy = Policy(tiny, TrainingPlan())
    assert policy._packs == (policy.base.config.model_type == "llama")
    ask, told = Prompt("How many?"), Prompt("How many? Look. Three found.")
    weighted = {Turn(ask, (50, 60, 70)): 1.0, Turn(ask, (50, 80)): -0.5, Turn(told, (90, 50)): 2.0}
    loss = policy.learn(weighted)
    found = [weight.grad.clone() for weight in policy.weights.values()]

    policy.model.zero_grad()
    expected = sum(weight * plain_loss(policy, turn) for turn, weight in weighted.items())
    expected.backward()
    assert loss == pytest.approx(expected.item(), rel=1e-4)
    assert any(grad.any() for grad in found)
    wanted = [weight.grad for weight in policy.weights.values()]
    torch.testing.assert_close(found, wanted, rtol=1e-3, atol=1e-3)


def test_replies_that_share_a_batch_are_those_that_each_would_be_alone(tiny, monkeypatch):
    policy = Policy(tiny, TrainingPlan(max_tokens=8))
    prompts = [Prompt("Which word is written there?"), Prompt("When?")] * 3
    # The first token is one of the two likeliest in turn, and the rest are the likeliest.
    monkeypatch.setattr(
        torch.Tensor,
        "multinomial",
        lambda odds, count, **_: (
            odds.topk(2).indices.repeat(2) if count == 4 else odds.argmax().repeat(count)
        ),
    )
    turns = policy.write(prompts, explore=True)
    assert [turn.prompt for turn in turns] == prompts and len(set(turns)) == 4
    for prompt, reply in set(turns):
        begun = torch.tensor([[*policy.tokenizer.encode(prompt.text), reply[0]]])
        alone = policy.base.generate(begun, max_new_tokens=7, do_sample=False)
        assert tuple(alone[0, -8:].tolist()) == reply


def test_advantages_follow_the_answer_and_the_cost_unless_shuffled(tiny):
    def advantages(chance=None, **plan):
        trainer = ToolTrainer(library(), tiny, TrainingPlan(**plan))
        ends = {"right": (True, []), "needless": (True, ["detect"]), "wrong": (False, [])}
        group = [Rollout(None, [name], Position(right=r, calls=c)) for name, (r, c) in ends.items()]
        return trainer._advantages(group, chance)

    free, costly = advantages(), advantages(call_cost=0.1)
    assert free["right"] == free["needless"] > 0 > free["wrong"]
    assert costly["right"] > costly["needless"] > 0 > costly["wrong"]
    assert sum(costly.values()) == pytest.approx(0)
    assert any(advantages(Random(n), shuffle_rewards=True)["wrong"] > 0 for n in range(4))


@pytest.mark.parametrize("stopped_in", ["imitate", "reinforce"])
def test_a_stopped_run_resumes_to_the_same_weights(tiny, stopped_in, tmp_path, monkeypatch, capsys):
    cli, puzzles = Cli(monkeypatch, capsys), write_puzzles(tmp_path / "puzzles", 2)
    run = ["train", "custom", puzzles, "--teacher", taught_by_eval(cli, puzzles), "--base", tiny]
    run += [
        "--method",
        "eventmem",
        "--warm-steps",
        "2",
        "--steps",
        "2",
        "--questions",
        "1",
        "--group",
        "3",
        "--holdout",
        "1",
    ]
    run += ["--max-tokens", "8", "--learning-rate", "0.01", "--json", "--out"]
    # Random weights answer nothing, so they are paid for something that they can do.
    monkeypatch.setattr(ToolTrainer, "_reward", lambda _, one: one.turns[0].reply[0] / 1e5)
    whole, step = cli(*run, "whole").json, getattr(ToolTrainer, stopped_in)
    assert all(one["grad_norm"] for one in whole["warm_steps"] + whole["steps"])

    def stopping(trainer, given, number):
        if number == 2:
            raise KeyboardInterrupt
        return step(trainer, given, number)

    with monkeypatch.context() as patch:
        patch.setattr(ToolTrainer, stopped_in, stopping)
        assert cli(*run, "parts").code != 0
    refused = cli(*run, "parts", "--seed", "1")
    assert refused.code == 2 and "differs in seed" in refused.err
    resumed = cli(*run, "parts")
    assert "Resuming" in resumed.err and "Warm start 1:" not in resumed.err
    assert resumed.json == whole == json.loads((tmp_path / "parts/training.json").read_text())
    adapters = (load_file(f"{name}/adapter_model.safetensors") for name in ("whole", "parts"))
    torch.testing.assert_close(*adapters, rtol=0, atol=0)


@pytest.fixture
def cli(monkeypatch, capsys):
    return Cli(monkeypatch, capsys)


@pytest.fixture
def train(tiny, cli):
    """Call it with more flags, for a short run into out/adapter."""
    puzzles = write_puzzles(Path("puzzles"), 2)
    run = ["train", "custom", puzzles, "--teacher", taught_by_eval(cli, puzzles), "--base", tiny]
    flags = "--method eventmem --warm-steps 1 --steps 1 --questions 1 --group 2 --holdout 1 --json"
    return lambda *more: cli(*run, *flags.split(), "--max-tokens", "8", *more)


def test_a_run_is_not_resumed_as_another(tiny, train, cli, monkeypatch):
    def refusal(*flags):
        result = train(*flags)
        assert result.code == 2
        return result.err

    assert train().code == 0
    assert "Raise --steps" in refusal("--steps", "0")
    assert "differs in hearing." in refusal("--no-hearing")
    for path, old, new, name in (
        (Path("teacher/eventmem/records.jsonl"), '"red ball"', '"blue cat"', "teacher"),
        (Path("puzzles/questions.jsonl"), '"at": 0.', '"at": 1.', "dataset"),
    ):
        text = path.read_text()
        path.write_text(text.replace(old, new))
        assert f"differs in {name}." in refusal()
        path.write_text(text)
    assert train().code == 0
    cli.name = "other-27b"
    monkeypatch.setenv("BACKGLANCE_DETECTOR", "other")
    assert "differs in detector, chat_model." in refusal()


def test_a_new_call_cost_restates_the_rewards_so_far(tiny, train, monkeypatch):
    monkeypatch.setattr(Policy, "text", lambda *_: DETECT)  # Two calls, and never an answer.
    for cost in 0.1, 0.25:
        result = train("--turns", "2", "--call-cost", cost).json
        parts = [result["before"], result["warm_start"], result["after"], *result["steps"]]
        assert [part["reward"] for part in parts] == pytest.approx([-2 * cost] * 4)


def test_a_checkpoint_that_is_not_ours_is_named(tiny, train):
    path = Path("out/adapter/checkpoint.pt")
    path.parent.mkdir(parents=True)
    for write in path.touch, lambda: torch.save({"model": torch.ones(1)}, path):
        write()
        result = train()
        assert result.code == 2 and f"{path} cannot be read" in result.err


def test_the_demo_refuses_to_hold_out_nothing_before_it_starts(tmp_path, monkeypatch, capsys):
    from benchmarks import train_demo

    monkeypatch.setattr(train_demo, "write_puzzles", lambda *_: pytest.fail("It started."))
    with pytest.raises(SystemExit):
        train_demo.demo(tmp_path, ["--holdout", "0"], tmp_path)
    assert "--holdout must be at least 1" in capsys.readouterr().err


def test_the_embedded_copy_of_the_model_keeps_to_the_longest_reply(tiny):
    own = library(model=tiny)
    own.models.chat.name = tiny
    ToolTrainer(own, tiny, TrainingPlan(max_tokens=8))
    assert own.models.chat.dialect.write([], {}, 4096, False, set()).options["max_tokens"] == 8


def test_a_vision_model_learns_from_its_frames_and_the_adapter_loads(tmp_path):
    sample = DATASETS["custom"].load(write_puzzles(tmp_path, 1))[1]
    trainer = ToolTrainer(library(method="eventmem"), VISION, TrainingPlan(max_tokens=8))
    policy, position = trainer.policy, trainer.game.play(sample, [])
    turn = policy.taught(position, DETECT)
    assert len(turn.prompt.images) == 1 and "Get the boxes" in turn.prompt.text
    assert len(set(policy.write([turn.prompt] * 3, explore=True))) > 1
    before = trainer._update([{turn: 1.0}], 1e-3)["loss"]
    assert policy.learn({turn: 1.0}) < before

    policy.model.save_pretrained(tmp_path / "adapter")
    chat = open_chat(load_settings(model=VISION, adapter=tmp_path / "adapter"))
    assert chat.text([user("What colour is snow?")], max_tokens=2)
    trained, loaded = (
        model.model.text_model.layers[0].self_attn.q_proj
        for model in (policy.base, chat.model._engine.model)
    )
    base, change = trained.base_layer.weight, trained.get_delta_weight("default")
    assert not torch.equal(loaded.weight, base)
    torch.testing.assert_close(loaded.weight, (base + change).to(base.dtype))
