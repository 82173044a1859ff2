"""What all embedded models share: where they run, where their files come from, how they load."""

import hashlib
import json
import logging
import shutil
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4
from weakref import WeakSet

from filelock import FileLock

from backglance.errors import InputError, ModelUnavailableError, first_line

if TYPE_CHECKING:
    import torch

log = logging.getLogger("backglance")

# One lock for all loading: transformers imports lazily and changes torch's defaults while it loads.
# Work on Apple's GPU takes it too, since two threads there abort the process.
LOAD_LOCK = threading.RLock()
LEAST_FREE = 3 * 10**9  # Bytes of a GPU that the perception models need, with room to work.

_GPU_DRIVERS = ["nvidiactl", "kfd", "dxg"]  # NVIDIA's, AMD's, and either under WSL.
_SUPPORT_FILES = ["*.json", "*.txt", "*.model", "*.jinja"]
_WEIGHT_FORMATS = ["model*.safetensors", "pytorch_model*.bin"]  # The first that a model has.
_OTHER_EXPORTS = ["*/*", "*.fp16*", "*.fp32*"]


class Lazy[T]:
    """Call it for what `load` returns. `load` runs once, on first use, under the load lock."""

    def __init__(self, load: Callable[[], T]) -> None:
        self._load = load
        self._value: T | None = None

    def __call__(self) -> T:
        if self._value is None:
            with LOAD_LOCK:
                if self._value is None:
                    self._value = self._load()
        return self._value


_wanted = "auto"
_evicted: WeakSet[Any] = WeakSet()


def use_device(name: str) -> None:
    """Where this process loads models from now on."""
    global _wanted
    _wanted = name


def on_cpu() -> bool:
    """Importing torch takes seconds, so it is asked only where a GPU may be."""
    maybe = sys.platform != "linux" or any(Path("/dev", name).exists() for name in _GPU_DRIVERS)
    return _wanted == "cpu" or (_wanted == "auto" and not maybe) or device().type == "cpu"


def device() -> torch.device:
    with LOAD_LOCK:
        return _choose_device(_wanted)


@cache
def _choose_device(name: str) -> torch.device:
    import torch

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Of an old card, torch says at length what follows here.
        present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
        best = next((kind for kind, there in present.items() if there), "cpu")
        chosen = torch.device(best if name == "auto" else name)
        try:
            try_kernel(chosen)
            if name == "auto" and best == "cuda":
                free, _ = torch.cuda.mem_get_info(chosen)
                if free < LEAST_FREE:
                    raise RuntimeError(f"only {free / 1e9:.1f} GB of it is free")
        except (RuntimeError, AssertionError) as error:  # The latter from a build without CUDA.
            if name != "auto":
                raise InputError(f"Setting device: {name} fails: {first_line(error)}") from error
            log.warning("Using the CPU, as the GPU cannot be used: %s", first_line(error))
            return torch.device("cpu")
    return chosen


def try_kernel(on: torch.device) -> None:
    """A card that is too old for this build of torch still says that it is available."""
    import torch

    with LOAD_LOCK:
        ones = torch.ones(8, 8, device=on)
        if (ones @ ones).sum().item() != 8**3:
            raise RuntimeError("it multiplies wrongly")


def dtype(on: torch.device | None = None) -> torch.dtype:
    """bfloat16 where the hardware has it; emulated, it is far slower than float32."""
    import torch

    match (on or device()).type:
        case "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        case "mps":
            native = torch.backends.mps.is_macos_or_newer(14, 0)
        case _:
            native = torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if native else torch.float32


def infer[T](model: Any, work: Callable[[], T]) -> T:
    """Do all of one job on `model.device`, or again on the CPU if the GPU turns out to be full."""
    import torch

    with LOAD_LOCK if model.device.type == "mps" else nullcontext(), torch.no_grad():
        try:
            return work()
        except RuntimeError as error:
            with LOAD_LOCK:
                if model not in _evicted:  # Or else another thread has moved it under this one.
                    _evict(model, error)
        return work()


def _evict(model: Any, error: RuntimeError) -> None:
    import torch

    if not any(sign in str(error) for sign in ("out of memory", "ALLOC_FAILED")):
        raise error
    log.warning("The GPU is full, so %s runs on the CPU.", type(model).__name__)
    cpu = torch.device("cpu")
    model.to(cpu).to(model.dtype if model.dtype == torch.float32 else dtype(cpu))
    _evicted.add(model)
    torch.cuda.empty_cache()


def fetch(name: str) -> str:
    """The local folder of a model given by hub name or folder. A cached one opens no connection."""
    if (folder := Path(name).expanduser()).is_dir():
        return str(folder)

    from huggingface_hub.errors import HFValidationError, LocalEntryNotFoundError

    try:
        cached = _snapshot(name, offline=True)
    except HFValidationError:
        raise InputError(f"Model {name!r} is neither a folder nor a hub name.") from None
    except LocalEntryNotFoundError:  # Absent, or half downloaded.
        cached = None
    return cached or _download(name)


def read_config(name: str, file: str = "config.json") -> dict[str, Any]:
    try:
        config: dict[str, Any] = json.loads((Path(fetch(name)) / file).read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"Model {name!r} cannot be loaded: {first_line(error)}") from error
    return config


def pretrained(kind: str, name: str, **options: Any) -> Any:
    """Load a part of a model with the transformers class called `kind`."""
    folder = fetch(name)
    with _no_loading_bars():
        import transformers

        try:
            return getattr(transformers, kind).from_pretrained(
                folder, local_files_only=True, trust_remote_code=False, **options
            )
        except (OSError, ValueError, ImportError) as error:
            raise InputError(f"Model {name!r} cannot be loaded: {first_line(error)}") from error


def load_model(kind: str, name: str, **options: Any) -> Any:
    """A model's weights on the best device, in the best precision unless `dtype` says otherwise."""
    with LOAD_LOCK:
        model = pretrained(kind, name, **{"dtype": dtype()} | options)
        try:
            model.to(device())
        except RuntimeError as error:
            _evict(model, error)
        return model


def converted(source: Path, form: str, write: Callable[[Path, Path], object]) -> Path:
    """A model in another form, made once by `write(source, target)` and kept in the cache."""
    from huggingface_hub import cached_assets_path

    files = sorted((str(file.resolve()), file.stat().st_mtime) for file in source.iterdir())
    try:
        home = cached_assets_path("backglance", form)
        target = home / hashlib.sha256(repr(files).encode()).hexdigest()[:16]
        if not target.exists():
            with FileLock(home / "lock"):
                if not target.exists():  # Another process may have made it meanwhile.
                    for left in home.glob("partial*"):
                        shutil.rmtree(left, ignore_errors=True)
                    # A name of its own, since the export of a killed process may still be writing.
                    partial = home / f"partial-{uuid4().hex}"
                    write(source, partial)
                    partial.rename(target)
    except OSError as error:
        raise ModelUnavailableError(f"The model cache cannot be written: {error}") from error
    return target


@contextmanager
def _no_loading_bars() -> Iterator[None]:
    """Unlike disable_progress_bar(), this leaves the bars of downloads on."""
    with LOAD_LOCK:
        from transformers.utils.logging import set_tqdm_hook

        before = set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True}))
        try:
            yield
        finally:
            set_tqdm_hook(before)


def _download(name: str) -> str:
    from huggingface_hub.errors import HfHubHTTPError, HTTPError  # type: ignore[attr-defined]

    log.info("Downloading %s; this happens once.", name)
    try:
        folder = _snapshot(name, offline=False)
    except (OSError, HTTPError) as error:
        cause = error if isinstance(error, HfHubHTTPError) else error.__cause__ or error
        if isinstance(cause, HfHubHTTPError) and cause.response.status_code in (401, 403, 404):
            raise InputError(
                f"Model {name!r} is not on the hub, or you have no access to it."
            ) from error
        raise ModelUnavailableError(
            f"Model {name!r} could not be downloaded from the hub: {first_line(cause)}"
        ) from error
    if folder is None:
        raise InputError(f"Model {name!r} has no weights that transformers can load.")
    return folder


def _snapshot(name: str, *, offline: bool) -> str | None:
    from huggingface_hub import snapshot_download

    for weights in _WEIGHT_FORMATS:
        folder = snapshot_download(
            name,
            allow_patterns=[*_SUPPORT_FILES, weights],
            ignore_patterns=_OTHER_EXPORTS,
            local_files_only=offline,
        )
        if any(Path(folder).glob(weights)):
            return folder
    return None
