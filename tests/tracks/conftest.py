import shutil

import pytest

from support.yard import write_yard, yard_library


@pytest.fixture(scope="session")
def yard(tmp_path_factory):
    path = write_yard(tmp_path_factory.mktemp("yard") / "yard.mp4")
    yard_library(home=path.parent / "home").open(path).watch(quick=True)
    return path


@pytest.fixture
def video(yard, tmp_path):
    """The yard in a memory of the test's own, so that zones and alerts stay in it."""
    shutil.copytree(yard.parent / "home", tmp_path / "home")
    return yard_library().open(yard)
