"""A part of a model as a function of arrays, on whichever runtime suits the machine.

Each part is written once, in torch (`parts`). A GPU runs that. A CPU runs an 8-bit export of it
(`export`) on ONNX Runtime, which is faster and smaller there, and needs no import of torch.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Encoding, Tokenizer

from backglance.errors import InputError, ModelUnavailableError, first_line
from backglance.models.runtime import Lazy, converted, fetch, log, on_cpu

EXPORT_VERSION = 1  # Raise it when a part or its export changes, so that caches are made anew.
BAD_MODEL = 2  # The exit code of an export whose model is at fault.

Arrays = list[NDArray[Any]]


class Network:
    """Call it with the arrays that the class `part` of `parts` takes. Any thread may."""

    def __init__(self, name: str, part: str) -> None:
        self.load = Lazy(partial(_load, name, part))

    def __call__(self, **inputs: NDArray[Any]) -> Arrays:
        return self.load()(inputs)


def load_tokenizer(name: str, longest: int | None = None, pad: str | None = None) -> Tokenizer:
    """It cuts texts to `longest` tokens, and fills them up to that with `pad`, if given."""
    folder = Path(fetch(name))
    if not (folder / "tokenizer.json").is_file():
        folder = exported(name, "tokenizer")
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    if longest:
        tokenizer.enable_truncation(longest)
    if pad:
        tokenizer.enable_padding(pad_id=tokenizer.token_to_id(pad), length=longest)
    return tokenizer


def as_inputs(texts: Sequence[Encoding]) -> dict[str, NDArray[Any]]:
    """Texts of one length, as the parts that read text take them."""
    ids, types = [one.ids for one in texts], [one.type_ids for one in texts]
    return {"ids": np.array(ids, np.int64), "types": np.array(types, np.int64)}


def exported(name: str, form: str) -> Path:
    """Made in a process of its own, so that torch and the full weights do not stay in this one."""

    def write(source: Path, target: Path) -> None:
        log.info("Preparing %s (%s) for this processor; this happens once.", name, form)
        command = [sys.executable, "-P", "-m", f"{__name__}.export", form, str(source), str(target)]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            cause = (done.stderr.splitlines() or [f"exit code {done.returncode}"])[-1]
            error = InputError if done.returncode == BAD_MODEL else ModelUnavailableError
            raise error(f"Model {name!r} cannot be prepared: {cause}")

    return converted(Path(fetch(name)), f"{form}-{EXPORT_VERSION}", write)


def threads() -> int:
    """As many as OMP_NUM_THREADS allows, or 0 for the runtime's own choice."""
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    return int(wanted) if wanted.isdigit() else 0


def open_session(file: Path) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = threads()
    # Idle threads would spin on the cores that another model needs.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])


def _load(name: str, part: str) -> Callable[[dict[str, NDArray[Any]]], Arrays]:
    if not on_cpu():
        from backglance.models.networks import parts

        return parts.on_device(name, part).run
    folder = exported(name, part)
    try:
        session = open_session(folder / "model.onnx")
    except Exception as error:  # ONNX Runtime's errors share no narrower class.
        shutil.rmtree(folder, ignore_errors=True)
        raise ModelUnavailableError(
            f"The prepared copy of {name!r} did not load, and will be made anew at the next run: "
            + first_line(error)
        ) from error
    used = [one.name for one in session.get_inputs()]
    return lambda inputs: session.run(None, {key: inputs[key] for key in used})
