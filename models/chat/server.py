"""An OpenAI-compatible server: what it serves, and a LangChain model that talks to it."""

import re
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import openai
from langchain_core.outputs import ChatResult
from langchain_openai import ChatOpenAI
from pydantic import AliasChoices, AliasPath, BaseModel, Field, ValidationError

from backglance.errors import InputError, ModelUnavailableError
from backglance.models.chat.faults import GarbledReplyError, describe
from backglance.settings import Settings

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

    @property
    def context(self) -> int:
        return self.length or 32768


class _Listing(BaseModel):
    data: list[Served]


class _ServerModel(ChatOpenAI):
    def _generate(self, *args: Any, **kwargs: Any) -> ChatResult:
        """A 200 that holds no reply, such as a proxy's page, is the server's fault like a 500."""
        try:
            result = super()._generate(*args, **kwargs)
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise GarbledReplyError from error
        if not result.generations:
            raise GarbledReplyError
        return result


class Server:
    def __init__(self, url: str, settings: Settings) -> None:
        try:
            parts = urlsplit(url.strip())
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError
        except ValueError:
            raise InputError("Setting base_url must look like http://127.0.0.1:8000/v1.") from None
        path = parts.path.rstrip("/").removesuffix("/chat/completions")
        path += "" if re.search(r"/v\d", path) else "/v1"
        key = settings.api_key.get_secret_value().strip() if settings.api_key else ""
        if not (key.isascii() and key.isprintable()):
            raise InputError("Setting api_key holds characters that no key has.")
        query = dict(parse_qsl(parts.query))
        password = parts.password or ""
        self.where = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"
        self.secrets = tuple(filter(None, (key, password, unquote(password), *query.values())))
        self._timeout = settings.timeout
        self._client: dict[str, Any] = {
            "base_url": f"{parts.scheme}://{parts.netloc}{path}",
            "api_key": key or "none",  # Left unset, the client would send OPENAI_API_KEY.
            "default_query": query,
            "max_retries": 0,
        }

    def models(self) -> list[Served]:
        try:
            with openai.OpenAI(
                **self._client, timeout=min(self._timeout, CONNECT_SECONDS)
            ) as client:
                return _Listing.model_validate_json(
                    client.models.with_raw_response.list().text
                ).data
        except (openai.AuthenticationError, openai.PermissionDeniedError):
            raise InputError(f"{self.where} refused the key. Set BACKGLANCE_API_KEY.") from None
        except openai.APIError as error:
            raise ModelUnavailableError(
                f"Cannot reach the model server at {self.where} ({describe(error, self.secrets)})."
            ) from None
        except ValidationError:
            raise ModelUnavailableError(
                f"{self.where} is not an OpenAI-compatible server."
            ) from None

    def choose(self, name: str | None) -> Served:
        """The named model, or else the only one, not counting its aliases and adapters."""
        served = self.models()
        if not served:
            raise ModelUnavailableError(f"{self.where} serves no model.")
        listing = ", ".join(repr(model.id) for model in served[:30])
        if name is None:
            bases = [model for model in served if not model.parent] or served
            if len({model.root or model.id for model in bases}) > 1:
                raise InputError(
                    f"Set BACKGLANCE_MODEL to one that {self.where} serves: {listing}."
                )
            return bases[0]
        by_id = {model.id: model for model in served}
        if not (model := by_id.get(name) or by_id.get(f"{name}:latest")):
            raise InputError(f"{self.where} has no model {name!r}. It serves {listing}.")
        model.length = model.length or by_id.get(model.parent or "", model).length
        return model

    def chat_model(self, name: str) -> ChatOpenAI:
        return _ServerModel(
            model=name,
            timeout=openai.Timeout(self._timeout, connect=min(self._timeout, CONNECT_SECONDS)),
            # Replies are checked whole, and a stream that trickles would outlast any timeout.
            disable_streaming=True,
            use_responses_api=False,
            **self._client,
        )
