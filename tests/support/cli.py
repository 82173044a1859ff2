"""Running commands in this process, on a small video and with fake models."""

import io
import json
import socket
from pathlib import Path
from typing import NamedTuple

from backglance.app import main
from support.fakes import describe, fake_models, scene
from support.videos import write_video

ROOT = Path(__file__).parents[2]


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Cli:
    """Call it with a command's words. Set `reply` or `name` first to change the model."""

    def __init__(self, monkeypatch, capsys):
        self.reply, self.name, self.requests = describe, "fake-27b", []
        self._monkeypatch, self._capsys = monkeypatch, capsys
        monkeypatch.setattr("backglance.api.Models", self._models)

    def __call__(self, *words, stdin=""):
        self._monkeypatch.setattr("sys.stdin", io.StringIO(stdin))
        return Result(main([str(word) for word in words]), *self._capsys.readouterr())

    def _models(self, settings):
        def reply(request):
            self.requests.append(request)
            return self.reply(request)

        return fake_models(reply, self.name, settings, keep=False)


def write_squares(path, first="red", second="blue", said=None):
    """Eight seconds: one square, then from 0:04 another. `said` is a subtitle at 0:01."""
    write_video(path, lambda time: scene(first if time < 4 else second), 8, fps=5)
    if said:
        Path(path).with_suffix(".srt").write_text(
            f"1\n00:00:01,000 --> 00:00:03,000\n{said}\n", "utf-8"
        )
    return path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
