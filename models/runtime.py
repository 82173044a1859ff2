"""What all embedded models share: where they run, where their files come from, how they load."""

import logging
import os
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from backglance.errors import InputError, ModelUnavailableError

if TYPE_CHECKING:
    import torch

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

log = logging.getLogger("backglance")

# One lock for all loading: transformers imports lazily and changes torch's defaults while it loads.
LOAD_LOCK = threading.RLock()

_SUPPORT_FILES = ["*.json", "*.txt", "*.model", "*.jinja"]
_WEIGHT_FORMATS = ["model*.safetensors", "pytorch_model*.bin"]  # The first that a model has.
_OTHER_EXPORTS = ["*/*", "*.fp16*", "*.fp32*"]

T = TypeVar("T")


class Lazy(Generic[T]):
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


@cache
def device() -> "torch.device":
    import torch

    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


@cache
def dtype() -> "torch.dtype":
    """bfloat16 where the hardware has it; emulated, it is far slower than float32."""
    import torch

    match device().type:
        case "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        case "mps":
            native = torch.backends.mps.is_macos_or_newer(14, 0)
        case _:
            native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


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


def pretrained(kind: str, name: str, **options: Any) -> Any:
    """Load a part of a model quietly with the transformers class called `kind`."""
    folder = fetch(name)
    with LOAD_LOCK:
        import transformers

        transformers.logging.set_verbosity_error()
        # Unlike disable_progress_bar(), this leaves the bars of downloads on.
        transformers.logging.set_tqdm_hook(
            lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True})
        )
        try:
            return getattr(transformers, kind).from_pretrained(
                folder, local_files_only=True, trust_remote_code=False, **options
            )
        except (OSError, ValueError, ImportError) as error:
            raise InputError(f"Model {name!r} cannot be loaded: {_first_line(error)}") from error


def load_model(kind: str, name: str, **options: Any) -> Any:
    """A model's weights on the best device, in the best precision unless `dtype` says otherwise."""
    with LOAD_LOCK:
        return pretrained(kind, name, **{"dtype": dtype()} | options).to(device())


def _download(name: str) -> str:
    from huggingface_hub.errors import HfHubHTTPError, HTTPError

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
            f"Model {name!r} could not be downloaded from the hub: {_first_line(cause)}"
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


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
