import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from support.cli import ROOT, write_squares
from support.fakes import describe
from support.server import FakeServer

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PIP = [sys.executable, "-m", "pip"]
OFFLINE = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation"]
NOT_SOURCE = shutil.ignore_patterns(
    *(".*", "__pycache__", "*.egg-info", "build", "dist", "out", "tests", "docs")
)


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A copy, since building leaves files behind."""
    return shutil.copytree(ROOT, tmp_path_factory.mktemp("copy") / "source", ignore=NOT_SOURCE)


def package_files(root):
    packages = [init.parent for init in root.glob("*/__init__.py")]
    files = [*root.glob("*.py"), *(path for package in packages for path in package.rglob("*"))]
    return {f.relative_to(root) for f in files if f.is_file() and f.suffix != ".pyc"}


def test_no_package_is_missing(checkout):
    folders = {path.parent for path in package_files(checkout) if path.suffix == ".py"}
    found = {".".join(("backglance", *folder.parts)) for folder in folders}
    assert found <= set(PROJECT["tool"]["setuptools"]["packages"])


def test_constraints_pin_every_dependency_by_version_alone():
    lines = (ROOT / "constraints.txt").read_text().splitlines()[1:]
    assert all(re.match(r"[\w.-]+==[\w.]+($| ; )", line) for line in lines)
    pins = {canonicalize_name(pin.name): pin for pin in map(Requirement, lines)}
    for wanted in map(Requirement, PROJECT["project"]["dependencies"]):
        (pin,) = pins[canonicalize_name(wanted.name)].specifier
        assert pin.version in wanted.specifier


def as_wheel(checkout):
    subprocess.run([*PIP, "wheel", *OFFLINE, "--wheel-dir", "wheels", checkout], check=True)
    return next(Path("wheels").glob("*.whl"))


def as_git_url(checkout):
    git = ["git", "-C", checkout, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    shutil.copy(ROOT / ".gitignore", checkout)
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    return f"git+{checkout.as_uri()}"


@pytest.mark.parametrize("form", [as_wheel, as_git_url])
@pytest.mark.slow
def test_an_installed_copy_works_beside_the_users_own_modules(checkout, form, tmp_path):
    target = tmp_path / "site"
    subprocess.run([*PIP, "install", *OFFLINE, "--target", target, form(checkout)], check=True)
    assert package_files(target / "backglance") == package_files(checkout)

    for name in ("tools", "prompts", "models", "graph", "memory", "settings", "api", "app"):
        Path(f"{name}.py").write_text("raise SystemExit('The user\\'s module was imported.')")
    write_squares("door.mp4")
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(target)])}
    where = [sys.executable, "-c", "import backglance; print(backglance.__file__)"]
    assert subprocess.check_output(where, env=env, text=True).startswith(str(target))
    with FakeServer(describe) as server:
        ask = [target / "bin" / "backglance", "ask", "door.mp4", "What is there?", "--json"]
        ask += ["--method", "recent", "--base-url", server.url]
        assert "blue" in json.loads(subprocess.check_output(ask, env=env))["text"]
