"""A LangChain model that talks to an OpenAI-compatible server."""

import json
import uuid
from typing import Any

import openai
from langchain_core.outputs import ChatResult
from langchain_openai import ChatOpenAI

from backglance.models.chat.faults import GarbledReplyError
from backglance.models.messages import ECHO
from backglance.models.server import Server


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


def chat_model(server: Server, name: str) -> ChatOpenAI:
    return _ServerModel(
        model=name,
        timeout=openai.Timeout(server.timeout, connect=server.connect_timeout),
        # Replies are checked whole, and a stream that trickles would outlast any timeout.
        disable_streaming=True,
        use_responses_api=False,
        **server.client,
    )
