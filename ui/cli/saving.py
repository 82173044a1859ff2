"""Cited frames and clips as files. No file is ever replaced."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from backglance.errors import InputError
from backglance.ui.cli.terminal import tell
from backglance.video.clock import clock

if TYPE_CHECKING:
    from backglance.api import Answer, Citation, Video

MARGIN, LONGEST_CLIP = 2.0, 60.0


def make_folder(path: str | Path) -> Path:
    folder = Path(path).expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{path} cannot be used as a folder: {error.strerror}.") from error
    return folder


def save_citations(
    video: Video, answer: Answer, folder: Path, only: Sequence[int] = (), clips: bool = True
) -> Iterator[Path]:
    """Write a frame and a clip for each citation, or for those numbered in `only`."""
    from backglance.video.clip import free_path
    from backglance.video.images import to_jpeg

    for number, citation in enumerate(answer.citations, 1):
        if only and number not in only:
            continue
        stem = f"{number}_{clock(citation.start).replace(':', '-')}"
        try:
            if video.source.has_picture:
                picture, path = to_jpeg(video.frame(citation)), free_path(folder, stem, ".jpg")
                with path.open("xb") as file:
                    file.write(picture)
                yield path
            if clips:
                yield video.clip(*_stretch(citation, answer.at), free_path(folder, stem, ".mp4"))
        except InputError as error:
            tell(f"Citation {number} was not saved: {error}")


def _stretch(citation: Citation, asked_at: float) -> tuple[float, float]:
    """The citation with a little context, and nothing from after the question."""
    start = max(citation.start - MARGIN, citation.moment - LONGEST_CLIP / 2, 0.0)
    end = min(citation.end + MARGIN, start + LONGEST_CLIP, asked_at)
    return start, max(end, start + 0.1)
