import argparse
import json

import pytest

from backglance.ui.cli import eval as eval_command


@pytest.fixture
def command(capsys):
    """Runs `backglance eval` and gives its exit code and what it printed."""

    def run(*arguments, **overrides):
        parser = argparse.ArgumentParser()
        eval_command.add_arguments(parser)
        args = parser.parse_args(map(str, arguments))
        return eval_command.run(args, overrides), capsys.readouterr()

    return run


@pytest.fixture
def evaluate(command):
    return lambda *args, **overrides: json.loads(command(*args, "--json", **overrides)[1].out)
