"""Matches as a table for a spreadsheet, and as a timeline for a video editor."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from backglance.api.results import Match
from backglance.errors import InputError

COLUMNS = ["name", "start", "end", "recorded", "kind", "text", "score", "camera", "file", "offset"]
RATE = 30  # The timeline's frames a second. An editor conforms each clip to it.


def as_csv(matches: Sequence[Match]) -> str:
    table = io.StringIO("\ufeff")  # By this mark Excel knows UTF-8.
    table.seek(1)
    writer = csv.writer(table, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow([*COLUMNS, "source"])
    for match in matches:
        row = match.model_dump(mode="json")
        writer.writerow(_inert(row[column]) for column in [*COLUMNS, "source"])
    return table.getvalue()


def _inert(cell: object) -> object:
    """A spreadsheet would run text that begins like a formula, quoted or not."""
    if not isinstance(cell, str):
        return cell
    text = " ".join(cell.split())
    return f"'{text}" if text.startswith(tuple("=+-@＝＋－＠")) else text


def as_otio(matches: Sequence[Match]) -> str:
    """One after another on a picture track and a sound track, cut from their own files."""
    try:
        import opentimelineio as otio
    except ImportError:
        raise InputError("A timeline needs OpenTimelineIO: pip install -e '.[timeline]'") from None

    def frames(seconds: float) -> object:
        return otio.opentime.RationalTime(round(seconds * RATE), RATE)

    timeline = otio.schema.Timeline("Backglance matches")
    for kind in (otio.schema.TrackKind.Video, otio.schema.TrackKind.Audio):
        timeline.tracks.append(track := otio.schema.Track(kind, kind=kind))
        for match in matches:
            url = Path(match.file).absolute().as_uri() if match.file else None
            cut = otio.opentime.TimeRange(
                frames(match.offset or 0), frames(match.end - match.start)
            )
            media = otio.schema.ExternalReference(url) if url else None
            notes = {"backglance": match.model_dump(include={"source", "text", "score"})}
            track.append(otio.schema.Clip(match.name, media, cut, notes))
    return str(timeline.to_json_string())


FORMATS = {"csv": as_csv, "otio": as_otio}
