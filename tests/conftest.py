import os
import time

import pytest

if "PYTEST_XDIST_WORKER" in os.environ:
    # The workers fill the cores already, and torch's threads would spin waiting for one another.
    os.environ.setdefault("OMP_NUM_THREADS", "1")

os.environ["BACKGLANCE_KEEP_WARM"] = "0"  # Or a test's program would leave a process behind.
KEPT = ("BACKGLANCE_TEST_", "BACKGLANCE_KEEP_WARM")


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    """No test reads the developer's settings or touches their memory."""
    for name in list(os.environ):
        if name.startswith("BACKGLANCE_") and not name.startswith(KEPT):
            monkeypatch.delenv(name)
    monkeypatch.setenv("BACKGLANCE_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def no_shedding(monkeypatch):
    """What a live watch skips depends on the machine's speed, so a test has to ask for it."""
    for lag in ("GLANCE_LAG", "NOTES_LAG", "TRACKS_LAG"):
        monkeypatch.setattr(f"backglance.watch.live.{lag}", 1e6)


@pytest.fixture
def short_holes(monkeypatch):
    """However long a test takes between two watches, the camera's timeline gains a second."""
    monkeypatch.setattr("backglance.video.live.recorder.LONGEST_HOLE", 1.0)


@pytest.fixture
def time_zone(request):
    """The local zone is the test module's `TIME_ZONE`."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", request.module.TIME_ZONE)
        time.tzset()
        yield
    time.tzset()
