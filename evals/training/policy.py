"""The model being trained: it writes replies, and makes given replies more or less likely."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from langchain_core.utils.function_calling import convert_to_openai_tool
from peft import LoraConfig, get_peft_model
from peft.helpers import disable_input_dtype_casting
from torch.nn.functional import cross_entropy, pad
from transformers import DynamicCache, DynamicLayer

from backglance.errors import InputError
from backglance.evals.training.game import Position
from backglance.evals.training.plan import TrainingPlan
from backglance.models.embedded.prompt import ROLES, Prompter
from backglance.models.messages import END_OF_THOUGHT, images_in, open_image, tools_in_words
from backglance.models.runtime import load_model, pretrained

# The language model only: by default vLLM applies no LoRA to a vision tower.
TARGETS = r"(model|.*\.(language_model|text_model))\.layers\..*\.(q|k|v|o|gate|up|down)_proj"
PLACEHOLDERS = ("image_token_id", "video_token_id", "vision_start_token_id")


class Prompt(NamedTuple):
    text: str
    images: tuple[str, ...] = ()  # As data URLs.


class Turn(NamedTuple):
    prompt: Prompt
    reply: tuple[int, ...]


class Policy:
    """A vision-language model reads what it will in use. A text model is a cheap stand-in."""

    def __init__(self, source: str, plan: TrainingPlan) -> None:
        self.sees = hasattr(pretrained("AutoConfig", source), "vision_config")
        self.processor = pretrained("AutoProcessor", source)
        self.tokenizer = self.processor.tokenizer if self.sees else self.processor
        if not self.processor.chat_template:
            raise InputError(f"Model {source!r} cannot chat: it has no chat template.")
        kind = "ImageTextToText" if self.sees else "CausalLM"
        self.base = load_model(f"AutoModelFor{kind}", source)
        self.base.name_or_path = source  # The adapter names its base by this.
        # Only full attention obeys a tree's mask. A window or a convolution would mix its branches.
        layers = DynamicCache(config=self.base.config).layers
        self._packs = not self.sees and all(type(layer) is DynamicLayer for layer in layers)
        if self.base.device.type == "cuda":
            self.base.gradient_checkpointing_enable({"use_reentrant": False})
        torch.manual_seed(plan.seed)
        lora = LoraConfig(r=plan.rank, lora_alpha=2 * plan.rank, target_modules=TARGETS)
        self.model = get_peft_model(self.base, lora)
        self.weights = {name: w for name, w in self.model.named_parameters() if w.requires_grad}
        # A stray placeholder would stand for an image that is not there.
        self._barred = [id_ for name in PLACEHOLDERS if (id_ := getattr(self.base.config, name, 0))]
        stops = np.ravel(self.base.generation_config.eos_token_id).tolist()
        self._stops, self._max_tokens = {*stops, self.tokenizer.eos_token_id}, plan.max_tokens
        if self.sees and hasattr(self.processor.image_processor, "do_image_splitting"):
            self.processor.image_processor.do_image_splitting = False

    def prompt(self, position: Position) -> Prompt:
        messages, tools = list(position.messages), position.tools
        if self.sees:
            schemas = list(map(convert_to_openai_tool, tools))
            options = {"tools": schemas, "chat_template_kwargs": {"enable_thinking": True}}
            urls = tuple(block["image_url"]["url"] for block in images_in(messages))
            return Prompt(Prompter.of(self.processor).render(messages, options), urls)
        turns = [{"role": ROLES[m.type], "content": m.text} for m in tools_in_words(messages, [])]
        # The standing instructions and the tools' schemas would be nine tenths of the tokens.
        turns[0]["content"] = turns[0]["content"].partition("\n\n")[2]
        system = {"role": "system", "content": "Tools: " + ", ".join(t.name for t in tools)}
        render = self.tokenizer.apply_chat_template
        return Prompt(render([system, *turns], tokenize=False, add_generation_prompt=True))

    def taught(self, position: Position, reply: str) -> Turn:
        prompt = self.prompt(position)
        if prompt.text.rstrip().endswith("<think>"):
            reply = f"\n{END_OF_THOUGHT}\n\n{reply}"
        reply += self.tokenizer.eos_token if reply.endswith("</tool_call>") else ""
        return Turn(prompt, tuple(self.tokenizer.encode(reply, add_special_tokens=False)))

    def text(self, turn: Turn) -> str:
        return str(self.tokenizer.decode(turn.reply, skip_special_tokens=True))

    def write(self, prompts: Sequence[Prompt], explore: bool) -> list[Turn]:
        """A reply to each, greedy or from the very distribution that `learn` scores."""
        distinct = sorted(Counter(prompts).items(), key=lambda one: len(one[0].text))
        replies: dict[Prompt, list[Turn]] = defaultdict(list)
        size = 1 if self.sees else 32  # Some vision models keep one prompt's positions.
        with torch.no_grad(), self._running(training=False):
            for first in range(0, len(distinct), size):
                for turn in self._branches(dict(distinct[first : first + size]), explore):
                    replies[turn.prompt].append(turn)
        return [replies[prompt].pop() for prompt in prompts]

    def _branches(self, wanted: Mapping[Prompt, int], explore: bool) -> Iterator[Turn]:
        """Replies share a row of the batch until they differ, and most tokens of a call do not."""
        rows = [(Turn(prompt, ()), count) for prompt, count in wanted.items()]
        inputs, cache = self._inputs(list(wanted)), DynamicCache(config=self.base.config)
        mask = inputs["attention_mask"]
        while rows:
            logits = self.base(**inputs, cache=cache, logits_to_keep=1).logits[:, -1].float()
            logits[:, self._barred] = -torch.inf
            going, parents = [], []
            for row, ((prompt, reply), count) in enumerate(rows):
                drawn = logits[row].argmax().repeat(count)
                if explore:  # torch draws two faster than one.
                    drawn = logits[row].softmax(0).multinomial(count + 1, replacement=True)[:count]
                for token, times in Counter(drawn.tolist()).items():
                    turn = Turn(prompt, (*reply, token))
                    if token in self._stops or len(turn.reply) == self._max_tokens:
                        yield from [turn] * times
                    else:
                        going.append((turn, times))
                        parents.append(row)
            if going and parents != list(range(len(rows))):
                cache.reorder_cache(torch.LongTensor(parents))
            rows, mask = going, pad(mask[parents], (0, 1), value=1)
            last = mask.new_tensor([turn.reply[-1:] for turn, _ in rows])
            inputs = {"input_ids": last, "attention_mask": None if mask.all() else mask}

    def learn(self, weighted: Mapping[Turn, float]) -> float:
        """Add the gradient of the replies' weighted log-likelihood, and return that loss."""
        # If it can, it reads all the turns as one tree, in which what they share stands once.
        if not weighted or (not self._packs and len(weighted) > 1):
            return sum(self.learn({turn: weight}) for turn, weight in weighted.items())
        tree: dict[tuple[int, int], int] = {}  # From a parent's place and a token to its place.
        scored = []
        for turn, weight in weighted.items():
            inputs, place = self._inputs([turn.prompt]), -1
            for token in inputs["input_ids"][0].tolist():
                place = tree.setdefault((place, token), len(tree))
            for token in turn.reply:
                scored.append((place, token, weight))
                place = tree.setdefault((place, token), len(tree))
        tensor = partial(torch.tensor, device=self.base.device)
        inputs |= {"input_ids": tensor([[token for _, token in tree]]), "attention_mask": None}
        if (kinds := inputs.get("mm_token_type_ids")) is not None:
            inputs["mm_token_type_ids"] = pad(kinds, (0, len(tree) - kinds.shape[1]))
        if self._packs:
            before = np.eye(len(tree), dtype=bool)
            for place, (parent, _) in enumerate(tree):
                before[place] |= parent >= 0 and before[parent]
            inputs["attention_mask"] = tensor(before)[None, None].to(self.base.dtype).log()
            inputs["position_ids"] = tensor(before).sum(1)[None] - 1
        places, tokens, weights = map(tensor, zip(*scored, strict=True))
        with self._running(training=True):
            logits = self.base(**inputs, logits_to_keep=places, use_cache=False).logits[0]
            loss = (cross_entropy(logits.float(), tokens, reduction="none") * weights).sum()
            loss.backward()
        return loss.item()

    def _inputs(self, prompts: Sequence[Prompt]) -> Any:
        images = [[open_image({"image_url": {"url": url}}) for url in p.images] for p in prompts]
        start = self.tokenizer.bos_token
        return self.processor(
            text=[prompt.text for prompt in prompts],
            **{"images": images} if any(images) else {},
            add_special_tokens=not (start and prompts[0].text.startswith(start)),
            padding=True,
            padding_side="left",
            return_tensors="pt",
        ).to(self.base.device)

    @contextmanager
    def _running(self, training: bool) -> Iterator[None]:
        """The adapter is kept in float32 but runs as its base does, which halves the time."""
        self.model.train(training)
        if not self.sees:  # On a CPU, the fused attention is the slower one to differentiate.
            self.base.set_attn_implementation("eager" if training else "sdpa")
        halved = self.base.dtype == torch.bfloat16
        autocast = torch.autocast(self.base.device.type, torch.bfloat16, enabled=halved)
        with autocast, disable_input_dtype_casting(self.model, halved):
            yield
