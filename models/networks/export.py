"""A program that writes a model in the form that a CPU runs: `export FORM SOURCE TARGET`.

ONNX Runtime's own quantiser takes one scale for a whole input. A few huge values then drown the
rest, and a text's result depends on what shares its batch. Here each token has its own scale, and
a Hadamard rotation first spreads its huge values over their neighbours, as in QuaRot.
"""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

import onnx
import torch
from scipy.linalg import hadamard
from torch import Tensor, nn
from transformers import AttentionInterface

from backglance.errors import InputError
from backglance.models.networks import BAD_MODEL, parts
from backglance.models.runtime import pretrained

# Seven bits, since AVX2 adds pairs of products in 16 bits, and eight would overflow.
LARGEST_WEIGHT = 63
LEAST_WEIGHTS = 100_000  # A smaller layer costs little, and is often a model's delicate last.
BLOCK = 32
ROTATION = torch.tensor(hadamard(BLOCK) / BLOCK**0.5, dtype=torch.float32)


class IntegerProduct(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, rows: Tensor, weights: Tensor, scales: Tensor) -> Tensor:
        return rows.new_ones(*rows.shape[:-1], len(scales))  # Tracing needs only the shape.

    @staticmethod
    def symbolic(graph: Any, rows: Any, weights: Any, scales: Any) -> Any:
        step = graph.op("Constant", value_t=torch.tensor(1 / 127))
        zero = graph.op("Constant", value_t=torch.tensor(128, dtype=torch.uint8))
        integers = graph.op("QuantizeLinear", rows, step, zero)
        product = graph.op(
            "com.microsoft::MatMulIntegerToFloat", integers, weights, step, scales, zero
        )
        return product.setType(rows.type().with_sizes([None] * rows.type().dim()))


class IntegerLinear(nn.Module):
    weight = None  # T5 asks for its precision, if it has one.

    def __init__(self, layer: nn.Linear, excess: Tensor | None) -> None:
        """`excess` is what to divide each channel of the input by, and multiply its weights by."""
        super().__init__()
        self.excess, self.bias = excess, layer.bias
        weights = _rotated(layer.weight if excess is None else layer.weight * excess)
        self.scales = nn.Buffer(weights.abs().amax(dim=1).clamp(min=1e-9) / LARGEST_WEIGHT)
        self.weights = nn.Buffer((weights.T / self.scales).round().to(torch.int8).contiguous())

    def forward(self, rows: Tensor) -> Tensor:
        rows = _rotated(rows if self.excess is None else rows / self.excess)
        largest = rows.abs().amax(dim=-1, keepdim=True) + 1e-9
        product: Tensor = IntegerProduct.apply(rows / largest, self.weights, self.scales) * largest
        return product if self.bias is None else product + self.bias


def _rotated(rows: Tensor) -> Tensor:
    return (rows.reshape(-1, BLOCK) @ ROTATION).view_as(rows)


class FusedAttention(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, query: Tensor, key: Tensor, value: Tensor, heads: int, scale: float) -> Any:
        return query.clone()

    @staticmethod
    def symbolic(graph: Any, query: Any, key: Any, value: Any, heads: int, scale: float) -> Any:
        name = "com.microsoft::MultiHeadAttention"
        return graph.op(name, query, key, value, num_heads_i=heads, scale_f=scale).setType(
            query.type()
        )


def attend(
    _: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    scaling: float,
    **__: Any,
) -> tuple[Tensor, None]:
    """Attention that copies no shared key, and without a mask stores no matrix of scores."""
    if mask is None:
        rows = (one.transpose(1, 2).flatten(2) for one in (query, key, value))
        return FusedAttention.apply(*rows, int(query.shape[1]), scaling), None
    groups = torch.stack(query.chunk(int(key.shape[1]), dim=1), dim=1)
    scores = (groups * scaling) @ key[:, :, None].transpose(3, 4) + mask[:, None]
    return (scores.softmax(-1) @ value[:, :, None]).flatten(1, 2).transpose(1, 2), None


def quantise(part: parts.Part, example: parts.Inputs) -> None:
    excess = _excess(part, example) if part.smoothed else {}
    for name in [name for name, layer in part.named_modules() if _is_worth_it(layer)]:
        linear: Any = part.get_submodule(name)
        part.set_submodule(name, IntegerLinear(linear, excess.pop(linear, None)))


def _is_worth_it(layer: nn.Module) -> bool:
    if type(layer) is not nn.Linear:  # The owner of a subclass reads its weights itself.
        return False
    return layer.weight.numel() >= LEAST_WEIGHTS and layer.in_features % BLOCK == 0


def _excess(part: nn.Module, example: parts.Inputs) -> dict[nn.Module, Tensor]:
    """How far each layer's input channels stand out, to be evened out as in SmoothQuant."""
    found: dict[nn.Module, Tensor] = {}

    def measure(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        # Each token counts alike, since a few are huge all over.
        usual = nn.functional.normalize(inputs[0].flatten(0, -2)).norm(dim=0)
        found[layer] = (usual / usual.median()).clamp(min=1) ** 0.4

    for layer in filter(_is_worth_it, part.modules()):
        layer.register_forward_pre_hook(measure)
    part(**example)
    return found


def write_part(kind: type[parts.Part], source: str, target: Path) -> None:
    AttentionInterface.register("exported", attend)
    attention = "exported" if kind.fused else "eager"
    part = kind(pretrained(kind.kind, source, dtype="float32", attn_implementation=attention))
    example, file = part.eval().example(source), target / "model.onnx"
    quantise(part, example)
    # The newer exporter takes several times as long, and a user waits for this.
    torch.onnx.export(
        part,
        tuple(example.values()),
        str(file),
        dynamo=False,
        input_names=list(example),
        dynamic_axes={key: {n: f"{key}{n}" for n in axes} for key, axes in kind.free.items()},
        opset_version=20,
    )
    # Weights in a file of their own are mapped from disk, so unused words cost no memory.
    model = onnx.load(file)
    onnx.save(model, file, save_as_external_data=True, location="weights")
    shutil.copymode(file, target / "weights")  # Or no other user could read a shared cache.


def write(form: str, source: str, target: Path) -> None:
    if form == "ctranslate2":
        from ctranslate2.converters import TransformersConverter
        from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

        TransformersConverter(source).convert(str(target), quantization="int8")
        (target / "languages.json").write_text(json.dumps(TO_LANGUAGE_CODE))
    elif form == "tokenizer":
        pretrained("AutoTokenizer", source).save_pretrained(target)
    else:
        target.mkdir()
        with torch.no_grad():
            write_part(getattr(parts, form), source, target)


if __name__ == "__main__":
    try:
        write(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
    except InputError as error:
        print(error.__cause__ or error, file=sys.stderr)
        sys.exit(BAD_MODEL)
