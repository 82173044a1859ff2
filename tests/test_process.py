"""The program tunes its process, and the library leaves its host's alone."""

import ctypes
import os
import platform
from types import SimpleNamespace

import pytest

from backglance.app import main
from backglance.watch.process import M_ARENA_MAX
from support.stories import library


@pytest.fixture
def malloc_options(monkeypatch):
    options = {}
    monkeypatch.setattr(platform, "libc_ver", lambda: ("glibc", "2.36"))
    monkeypatch.setattr(os, "environ", {"BACKGLANCE_HOME": os.environ["BACKGLANCE_HOME"]})
    real, libc = ctypes.CDLL, SimpleNamespace(mallopt=options.__setitem__)
    monkeypatch.setattr(ctypes, "CDLL", lambda name, **how: real(name, **how) if name else libc)
    return options


def test_the_library_tunes_nothing(malloc_options):
    library()
    assert not malloc_options and "TRANSFORMERS_VERBOSITY" not in os.environ


def test_a_command_tunes_its_process(malloc_options):
    assert main(["list"]) == 0
    assert malloc_options[M_ARENA_MAX] == 1 and os.environ["TRANSFORMERS_VERBOSITY"] == "error"


def test_a_command_keeps_what_the_user_chose(malloc_options):
    os.environ.update(MALLOC_ARENA_MAX="4", TRANSFORMERS_VERBOSITY="info")
    assert main(["list"]) == 0
    assert not malloc_options and os.environ["TRANSFORMERS_VERBOSITY"] == "info"
