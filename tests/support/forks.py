"""Many short-lived processes, forked from one that has done the slow imports."""

import multiprocessing
import resource
import sys
import time

from backglance.errors import StoreError
from backglance.watch import run
from support.fakes import describe
from support.stories import library, stored

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(
    ["backglance.api", "langchain_core.language_models.chat_models", __name__]
)

Event, Queue = _context.Event, _context.Queue


def started(work, *arguments):
    """`work` must be importable by name, so it lives in `support`."""
    process = _context.Process(target=work, args=arguments, daemon=True)
    process.start()
    return process


def watch(film, home, began, delay=0.0, largest_file=None):
    """Commits after almost every step. Exits with 3 on a clear failure."""
    run.COMMIT_SECONDS = 0.02
    video = library(lambda request: time.sleep(delay) or describe(request), home=home).open(film)
    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    began.set()
    try:
        video.watch()
    except StoreError:
        sys.exit(3)
    except KeyboardInterrupt:
        sys.exit(130)


def ask(film, home, thread, results):
    video = library(home=home).open(film)
    for at in (8, 14, 20, 26, 32):
        video.ask("What colour is the square now?", at, thread=thread)
    video.watch()
    matches = video.search("square", limit=99)
    results.put((sorted(stored(video)), [match.model_dump() for match in matches]))
