"""`make demo`: draw a short video, watch it, and answer a few questions about it."""

import shlex
import sys
from pathlib import Path

from backglance.ui.cli.ask import show_answer, step_display
from backglance.ui.cli.demo_video import draw_video
from backglance.ui.cli.terminal import guarded, open_video, show, tell
from backglance.watch.process import tune_process

QUESTIONS = [
    "What colour is the car?",
    "What is written on the road sign?",
    "When does the hot air balloon appear?",
    "What does the narrator say about the ferry?",
    "Which comes first, the rocket or the sailboat?",
    "Is there a dog?",
]


def demo(folder: Path) -> int:
    path = folder / "day-trip.mp4"
    if not path.exists():
        tell(f"Drawing {path}")
        draw_video(path)
    with open_video(str(path), {}) as video:
        video.watch()
        for question in QUESTIONS:
            show("", f"> {question}")
            show_answer(video, video.ask(question, on_step=step_display(False)), as_json=False)
    tell("", f"Ask your own questions: make demo VIDEO={shlex.quote(str(path))}")
    return 0


if __name__ == "__main__":
    tune_process()
    sys.exit(guarded(lambda: demo(Path(sys.argv[1]))))
