"""An OpenAI-compatible server: where it is, what it serves, and its errors in words."""

import re
from typing import Any
from urllib.parse import parse_qsl, unquote

from pydantic import AliasChoices, AliasPath, BaseModel, Field, ValidationError

from backglance.errors import InputError, ModelUnavailableError, one_line
from backglance.settings import Settings, http_address

CONNECT_SECONDS = 5.0


class Served(BaseModel):
    """An entry of `/v1/models`."""

    id: str
    root: str | None = None
    parent: str | None = None
    length: int | None = Field(
        default=None,
        validation_alias=AliasChoices(
            "max_model_len", "context_length", AliasPath("meta", "n_ctx")
        ),
    )
    parameters: int | None = Field(default=None, validation_alias=AliasPath("meta", "n_params"))


class _Listing(BaseModel):
    data: list[Served] | None


class Server:
    def __init__(self, url: str, settings: Settings) -> None:
        parts = http_address(url, "base_url", "http://127.0.0.1:8000/v1")
        path = parts.path.rstrip("/").removesuffix("/chat/completions")
        path += "" if re.search(r"/v\d", path) else "/v1"
        key = settings.api_key.get_secret_value().strip() if settings.api_key else ""
        if not (key.isascii() and key.isprintable()):
            raise InputError("Setting api_key holds characters that no key has.")
        query = dict(parse_qsl(parts.query))
        password = parts.password or ""
        self.where = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"
        self.secrets = tuple(filter(None, (key, password, unquote(password), *query.values())))
        self.timeout, self.connect_timeout = (
            settings.timeout,
            min(settings.timeout, CONNECT_SECONDS),
        )
        self.client: dict[str, Any] = {
            "base_url": f"{parts.scheme}://{parts.netloc}{path}",
            "api_key": key or "none",  # Left unset, the client would send OPENAI_API_KEY.
            "default_query": query,
            "max_retries": 0,
        }

    def models(self) -> list[Served]:
        import openai  # Slow to import, and of no use without a server.

        try:
            with openai.OpenAI(**self.client, timeout=self.connect_timeout) as client:
                listing = client.models.with_raw_response.list().text
            return _Listing.model_validate_json(listing).data or []
        except (openai.AuthenticationError, openai.PermissionDeniedError) as error:
            raise InputError(
                f"{self.where} refused the key ({describe(error, self.secrets)}). "
                "Set BACKGLANCE_API_KEY."
            ) from None
        except openai.APIError as error:
            raise ModelUnavailableError(
                f"Cannot reach the model server at {self.where} ({describe(error, self.secrets)})."
            ) from None
        except ValidationError:
            raise ModelUnavailableError(
                f"{self.where} is not an OpenAI-compatible server."
            ) from None

    def choose(self, name: str | None) -> Served:
        """The named model, or else the only one, not counting aliases, adapters and embedders."""
        served = self.models()
        if not served:
            raise ModelUnavailableError(f"{self.where} serves no model.")
        listing = ", ".join(repr(model.id) for model in served[:30])
        if name is None:
            bases = [m for m in served if not m.parent and "embed" not in m.id.lower()] or served
            if len({model.root or model.id for model in bases}) > 1:
                raise InputError(
                    f"Set BACKGLANCE_MODEL to one that {self.where} serves: {listing}."
                )
            return bases[0]
        by_id = {model.id: model for model in served}
        spellings = (name, f"{name}:latest", f"models/{name}")
        if not (model := next(filter(None, map(by_id.get, spellings)), None)):
            raise InputError(f"{self.where} has no model {name!r}. It serves {listing}.")
        model.length = model.length or by_id.get(model.parent or "", model).length
        return model


def status_of(error: Exception) -> int:
    """The HTTP status, or 0 if there was none."""
    return getattr(error, "status_code", None) or 0


def describe(error: Exception, secrets: tuple[str, ...]) -> str:
    line = one_line(_message(getattr(error, "body", None) or error), secrets)
    return f"HTTP {status_of(error)}: {line}" if status_of(error) else line


def _message(body: Any) -> str:
    """The server's own words, however they are wrapped."""
    match body:
        case {"metadata": {"raw": inner}} | [inner, *_] | {"error": inner} | {"message": inner}:
            return _message(inner)
    return str(body)
