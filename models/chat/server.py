"""An OpenAI-compatible server: what it serves, and a LangChain model that talks to it."""

import json
import re
import uuid
from typing import Any
from urllib.parse import parse_qsl, unquote

import openai
from langchain_core.outputs import ChatResult
from langchain_openai import ChatOpenAI
from pydantic import AliasChoices, AliasPath, BaseModel, Field, ValidationError

from backglance.errors import InputError, ModelUnavailableError
from backglance.models.chat.faults import GarbledReplyError, describe
from backglance.models.messages import ECHO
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


class _ServerModel(ChatOpenAI):
    """Keeps what LangChain drops: an error inside a 200, thoughts, and a tool call's extras."""

    def _generate(self, *args: Any, **kwargs: Any) -> ChatResult:
        """A 200 that holds no reply, such as a proxy's page, is the server's fault like a 500."""
        try:
            return super()._generate(*args, **kwargs)
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise GarbledReplyError from error

    def _create_chat_result(self, response: Any, *args: Any, **kwargs: Any) -> ChatResult:
        body = response.model_dump(warnings=False)
        if error := body.get("error") or body["choices"][0].get("error"):
            raise GarbledReplyError(error)
        message = body["choices"][0]["message"]
        for call in message.get("tool_calls") or []:
            echo = ECHO + json.dumps(call["extra_content"]) if call.get("extra_content") else ""
            call["id"] = (call.get("id") or uuid.uuid4().hex[:9]) + echo
        result = super()._create_chat_result(body, *args, **kwargs)
        if thought := (message.get("reasoning") or message.get("reasoning_content") or "").strip():
            result.generations[0].message.additional_kwargs["reasoning_content"] = thought
        return result

    def _get_request_payload(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        payload = super()._get_request_payload(*args, **kwargs)
        if "max_tokens" in payload.get("extra_body", {}):  # Some refuse both names together.
            payload.pop("max_completion_tokens", None)
        for message in payload["messages"]:
            if "tool_call_id" in message:
                message["tool_call_id"] = message["tool_call_id"].partition(ECHO)[0]
            for call in message.get("tool_calls", []):
                call["id"], _, echo = call["id"].partition(ECHO)
                call.update({"extra_content": json.loads(echo)} if echo else {})
        return payload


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

    def chat_model(self, name: str) -> ChatOpenAI:
        return _ServerModel(
            model=name,
            timeout=openai.Timeout(self._timeout, connect=min(self._timeout, CONNECT_SECONDS)),
            # Replies are checked whole, and a stream that trickles would outlast any timeout.
            disable_streaming=True,
            use_responses_api=False,
            **self._client,
        )
