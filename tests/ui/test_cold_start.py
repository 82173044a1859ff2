"""A command imports no heavy package that it has no use for."""

import os
import subprocess
import sys

import pytest

from backglance.settings import EMBEDDED_MODEL
from support.cli import ROOT, Cli, write_squares

UNUSED_BY_SEARCH = {
    *("langchain_core", "langchain_openai", "langgraph", "langsmith", "openai"),
    *("apprise", "chardet", "dateparser", "fastapi", "mcp", "nltk", "pyarrow"),
    *("chromadb", "scipy", "torch", "transformers"),
}
UNUSED_BY_LIST = UNUSED_BY_SEARCH | {"av", "cv2", "numpy"}

FAKE_PERCEPTION = """
import sys
from unittest.mock import MagicMock, patch
from backglance import api

# The fake chat model is not wanted, and nor is what it imports.
unwanted = [f"langchain_core.{name}" for name in ("language_models", "messages", "outputs")]
unwanted += ["backglance.models.chat", "support.server"]
with patch.dict(sys.modules, dict.fromkeys(unwanted, MagicMock())):
    from support import fakes
real = api.Models
api.Models = lambda settings: real(
    settings, image_embedder=fakes.Pictures(), text_embedder=fakes.Meanings(),
    detector=fakes.Detector(), reranker=fakes.Reranker(),
)
"""
COMMAND = """
import sys
from backglance.app import main
assert main(sys.argv[1:]) == 0
print(*sys.modules)
"""


@pytest.mark.slow
def test_search_and_list_start_light(monkeypatch, capsys):
    def cold(code, *words):
        env = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT / "tests"), *sys.path])}
        printed = subprocess.check_output([sys.executable, "-c", code, *words], env=env, text=True)
        *results, modules = printed.splitlines()
        return "\n".join(results), set(modules.split())

    cli = Cli(monkeypatch, capsys)
    cli.name = EMBEDDED_MODEL
    assert cli("watch", write_squares("door.mp4")).code == 0
    found, modules = cold(FAKE_PERCEPTION + COMMAND, "search", "door.mp4", "blue square")
    assert "0:04" in found and modules & UNUSED_BY_SEARCH == set()
    found, modules = cold(COMMAND, "list")
    assert "door.mp4" in found and modules & UNUSED_BY_LIST == set()
