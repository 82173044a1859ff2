"""What runs on a test cluster's workers: the real task, on the fake models."""

import os
import time
from pathlib import Path

from backglance.watch import cluster
from support.fakes import choose_by_sight, fake_models


def wait_for(flag, seconds=120):
    deadline = time.monotonic() + seconds
    while not flag.exists():
        assert time.monotonic() < deadline, f"{flag.name} never happened"
        time.sleep(0.05)


def on_fake_worker(*task):
    """The doomed node hangs in a model call. The other waits for its end, so both have work."""
    flags = Path(os.environ["CLUSTER_FLAGS"])

    def reply(request):
        if "CLUSTER_DOOMED" not in os.environ:
            wait_for(flags / "killed")
        elif request.schema == "EpisodeSummary":
            (flags / "midway").touch()
            time.sleep(120)
        return choose_by_sight(request)

    def load(settings):
        with (flags / "loads").open("a") as loads:
            print(os.getpid(), file=loads)
        return fake_models(reply, keep=False)

    cluster.Models = load
    return cluster.on_worker(*task)
