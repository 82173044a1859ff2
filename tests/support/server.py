"""An OpenAI-compatible server on loopback whose replies, good or bad, a test chooses.

`reply(request)` returns text, a dict (sent as JSON), a `ToolCall` or a list of them, `Odds`,
or a fault: `Status` (or a bare status code), `Hang`, `Drop`, `CutOff`, `Raw`.
"""

import contextlib
import json
import math
import socket
import threading
from dataclasses import dataclass, field
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import numpy as np

from backglance.models.chat import open_chat
from backglance.models.messages import is_image, open_image
from backglance.settings import load_settings


@dataclass
class ToolCall:
    name: str
    args: dict | str = field(default_factory=dict)  # Text is sent as it is, valid or not.


@dataclass
class Odds:
    """The first token's probabilities. Plain text gives its first word all of it."""

    tokens: dict[str, float]


@dataclass
class Status:
    code: int
    message: str = "Something went wrong."
    headers: dict = field(default_factory=dict)


@dataclass
class Hang:
    """Say nothing for this long, or until the server stops, then close the connection."""

    seconds: float = 60


@dataclass
class Drop:
    """Close the connection without a reply."""


@dataclass
class CutOff:
    """A reply that reached the token limit. With no text, thinking used it all."""

    text: str | None = None


@dataclass
class Raw:
    """A reply with this very body."""

    body: str
    code: int = 200


def too_many_images(limit):
    return Status(400, f"At most {limit} image(s) may be provided in one prompt. (parameter=image)")


def overflow(limit):
    return Status(400, f"This model's maximum context length is {limit} tokens.")


class Request:
    def __init__(self, body, headers):
        self.body = body
        self.headers = headers
        self.messages = body["messages"]
        self.schema = body.get("response_format", {}).get("json_schema", {}).get("name")
        self.tools = [tool["function"]["name"] for tool in body.get("tools", [])]
        self.think = body.get("chat_template_kwargs", {}).get("enable_thinking")
        self.blocks = []
        for message in self.messages:
            content = message.get("content") or []
            self.blocks += (
                [{"type": "text", "text": content}] if isinstance(content, str) else content
            )
        self.text = "\n".join(block["text"] for block in self.blocks if not is_image(block))

    @cached_property
    def parts(self):
        return [np.array(open_image(b)) if is_image(b) else b["text"] for b in self.blocks]

    @property
    def images(self):
        return [part for part in self.parts if not isinstance(part, str)]


class FakeServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, reply, model="fake-27b", context=32768, *, logprobs=True, port=0):
        super().__init__(("127.0.0.1", port), Handler)
        self.reply = reply
        self.logprobs = logprobs
        self.listing = {"data": [{"id": model, "object": "model", "max_model_len": context}]}
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        self.in_flight = self.peak = 0
        self.errors = []
        self.lock = threading.Lock()
        self.stopped = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stop()
        if self.errors:  # A failed assertion in `reply` must fail the test, not pass for a 500.
            raise self.errors[0]

    def chat(self, **settings):
        return open_chat(load_settings(**{"base_url": self.url} | settings))

    def stop(self):
        self.stopped.set()
        self.shutdown()
        self.server_close()

    def answer(self, request):
        with self.lock:
            self.requests.append(request)
            self.in_flight += 1
            self.peak = max(self.peak, self.in_flight)
        try:
            return self.reply(request)
        except Exception as error:
            self.errors.append(error)
            return Status(400, f"The test's reply function raised {error!r}")
        finally:
            with self.lock:
                self.in_flight -= 1


class Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        found = self.path.partition("?")[0] == f"{urlsplit(self.server.url).path}/models"
        self.respond(self.server.listing if found else Status(404, "Not found"))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request(body, self.headers)
        reply = self.server.answer(request)
        if isinstance(reply, Hang | Drop):
            self.server.stopped.wait(getattr(reply, "seconds", 0))
            with contextlib.suppress(OSError):
                self.connection.shutdown(socket.SHUT_RDWR)
        elif isinstance(reply, Status | Raw | int):
            self.respond(reply)
        else:
            completion = complete(request, reply, self.server.logprobs)
            if not body.get("stream"):
                return self.respond(completion)
            choice = completion["choices"][0]
            choice["delta"] = choice.pop("message")
            events = f"data: {json.dumps(completion)}\n\ndata: [DONE]\n\n"
            self.send(200, events, {"Content-Type": "text/event-stream"})
        return None

    def respond(self, reply):
        reply = Status(reply) if isinstance(reply, int) else reply
        if isinstance(reply, Status):
            self.send(reply.code, json.dumps({"error": {"message": reply.message}}), reply.headers)
        else:
            reply = reply if isinstance(reply, Raw) else Raw(json.dumps(reply))
            self.send(reply.code, reply.body, {})

    def send(self, code, text, headers):
        data = text.encode()
        headers = {"Content-Type": "application/json", "Content-Length": len(data), **headers}
        with contextlib.suppress(ConnectionError):
            self.send_response(code)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)


def complete(request, reply, logprobs):
    message, reason, odds = {"role": "assistant", "content": None}, "stop", None
    if isinstance(reply, ToolCall | list):
        reason = "tool_calls"
        message["tool_calls"] = [
            {
                "index": index,
                "id": f"call_{len(request.messages)}_{index}",
                "type": "function",
                "function": {
                    "name": call.name,
                    "arguments": call.args if isinstance(call.args, str) else json.dumps(call.args),
                },
            }
            for index, call in enumerate(reply if isinstance(reply, list) else [reply])
        ]
    elif isinstance(reply, CutOff):
        message["content"], reason = reply.text, "length"
    elif isinstance(reply, Odds):
        message["content"], odds = max(reply.tokens, key=reply.tokens.get), reply.tokens
    else:
        message["content"] = json.dumps(reply) if isinstance(reply, dict) else reply
    choice = {"index": 0, "message": message, "finish_reason": reason}
    words = (message["content"] or "").split()
    if logprobs and request.body.get("logprobs") and words:
        top = [
            {"token": t, "logprob": math.log(p)} for t, p in (odds or {words[0]: 1}).items() if p
        ]
        choice["logprobs"] = {
            "content": [{**max(top, key=lambda t: t["logprob"]), "top_logprobs": top}]
        }
    read, written = (
        len(request.text) // 4 + 64 * sum(map(is_image, request.blocks)),
        len(words) or 1,
    )
    return {
        "id": "fake",
        "object": "chat.completion",
        "created": 0,
        "model": request.body["model"],
        "choices": [choice],
        "usage": {
            "prompt_tokens": read,
            "completion_tokens": written,
            "total_tokens": read + written,
        },
    }
