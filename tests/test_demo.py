import re
import subprocess
from pathlib import Path

import pytest

from backglance.ui.cli.demo import demo
from support.cli import ROOT


@pytest.mark.real_model
def test_the_demo_is_right_and_cites_the_right_scenes(capsys):
    assert demo(Path("demo")) == 0
    answers = capsys.readouterr().out.lower().split("\n> ")[1:]
    car, sign, balloon, ferry, order, dog = (answer.split("\n", 2)[1:] for answer in answers)
    for (text, cited), words, scene in [
        (car, r"\bred\b", range(6)),
        (sign, r"harbour 3 ?km", range(6)),
        (balloon, r"0:1[12]", range(11, 18)),
        (ferry, r"cancelled", range(6, 12)),
        (order, r"^(?!.*rocket.*sailboat).*sailboat", range(5, 12)),
    ]:
        assert re.search(words, text), text
        assert int(re.search(r"\[1\] 0:(\d\d)", cited)[1]) in scene, cited
    assert "[not found]" in dog[0]


def test_make_hands_any_file_name_to_the_chat():
    tool = Path("bin/backglance")
    tool.parent.mkdir()
    tool.write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    tool.chmod(0o755)
    name = 'Ann\'s $5 "day" (1).mp4'
    make = ["make", "-sf", ROOT / "Makefile", "--old-file=.venv/installed", "BIN=bin"]
    printed = subprocess.check_output([*make, "--no-print-directory", "demo", f"VIDEO={name}"])
    assert printed.decode().splitlines() == ["chat", "--", name]
