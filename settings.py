"""Settings: keywords or flags first, then `BACKGLANCE_*` variables, then `.env`."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import SplitResult, urlsplit

from platformdirs import user_data_path
from pydantic import AfterValidator, BeforeValidator, ByteSize, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from backglance.errors import InputError

EMBEDDED_MODEL = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"

Profile = Literal["capable", "small"]
AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
Folder = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]


def _hours(text: str | None) -> str | None:
    if text and not re.fullmatch("-".join([r"([01]?\d|2[0-3]):[0-5]\d"] * 2), text):
        raise ValueError("it must look like 22:00-07:00")
    return text


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="BACKGLANCE_",
        env_file=".env",
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        extra="ignore",
        frozen=True,
    )

    home: Folder = user_data_path("backglance")
    chroma_url: str | None = None

    base_url: str | None = None
    model: str | None = None
    api_key: SecretStr | None = None
    adapter: Folder | None = None
    timeout: float = Field(default=180, gt=0)
    concurrency: int = Field(default=32, ge=1)

    profile: Annotated[Profile | None, AnyCase] = None
    method: Annotated[str, AnyCase] = "backglance"
    ablate: Annotated[str, AnyCase] = ""
    hearing: bool = True
    language: Annotated[str | None, AnyCase] = None  # Of the speech; by default it is detected.
    vocabulary: str = Field(default="", max_length=600)  # Names and terms to expect in it.
    audio_track: int | None = Field(default=None, ge=1)  # By default every track is heard.

    realtime: bool = False  # Play a file at real speed, as a live source.
    start: str | None = None  # When a recording began, in words or as a date.
    footage_cap: ByteSize = Field(default=ByteSize(5 * 10**9), ge=100_000)  # For each live source.
    ca_file: Folder | None = None  # Certificates that streams are verified against.

    notify: SecretStr | None = None  # Apprise addresses, with spaces between them.
    webhook: SecretStr | None = None
    quiet_hours: Annotated[str | None, AfterValidator(_hours)] = None
    cooldown: float = Field(default=60, ge=0)
    upload_limit: ByteSize = ByteSize(4 * 10**9)

    # Seconds that the commands' models stay loaded. It bears on no result, so no run records it.
    keep_warm: float = Field(default=300, ge=0, exclude=True)
    device: Annotated[str, AnyCase, Field(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")] = "auto"
    image_embedder: str = "google/siglip-base-patch16-224"
    text_embedder: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    speech_model: str = "openai/whisper-base"
    reranker: str = "cross-encoder/ms-marco-MiniLM-L6-v2"
    judge: str = "google/flan-t5-base"
    detector: str = "google/owlvit-base-patch32"


def http_address(url: str, setting: str, example: str) -> SplitResult:
    """The error leaves the address out, since it may hold a password."""
    with suppress(ValueError):
        parts = urlsplit(url.strip())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts
    raise InputError(f"Setting {setting} must look like {example}.")


def load_settings(**overrides: Any) -> Settings:
    """Read the settings; an override of None counts as not given."""
    if unknown := overrides.keys() - Settings.model_fields.keys():
        raise InputError(f"Unknown setting: {', '.join(sorted(unknown))}.")
    try:
        return Settings(**{name: value for name, value in overrides.items() if value is not None})
    except UnicodeDecodeError as error:
        raise InputError(".env is not UTF-8 text. Save it as UTF-8.") from error
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"Setting {problem['loc'][0]}: {problem['msg']}.") from None
