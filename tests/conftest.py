import os

import pytest

if "PYTEST_XDIST_WORKER" in os.environ:
    # The workers fill the cores already, and torch's threads would spin waiting for one another.
    os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    """No test reads the developer's settings or touches their memory."""
    for name in list(os.environ):
        if name.startswith("BACKGLANCE_") and not name.startswith("BACKGLANCE_TEST_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("BACKGLANCE_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
