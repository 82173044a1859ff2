"""Seconds until videos can be asked about: `askable.py VIDEO...`, with the models loaded.

Put another checkout's parent folder on PYTHONPATH to time that one.
"""

import sys
import tempfile
import time

from backglance import Backglance

with tempfile.TemporaryDirectory() as home, Backglance(home=home) as library:
    library.open(sys.argv[1]).watch(until=10, quick=True)
    library.forget(sys.argv[1])
    for path in sys.argv[1:]:
        video, began = library.open(path), time.perf_counter()
        video.watch(quick=True)
        print(
            f"{video.source.name}: {time.perf_counter() - began:.1f} s for {video.duration:.0f} s"
        )
