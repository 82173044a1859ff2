"""Reading annotation and result files, with errors that name the file and the row."""

import csv
import io
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from backglance.errors import InputError, require

Row = dict[str, Any]


@contextmanager
def blaming(place: object) -> Iterator[None]:
    """Turn whatever malformed data raises into one line that says where it is."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error
    except OSError as error:
        raise InputError(f"{place}: {error.strerror or error}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{place} is not UTF-8 text. Save it as UTF-8.") from error
    except ValidationError as error:
        problem = error.errors()[0]
        parts = [place, *problem["loc"][:1], problem["msg"].removeprefix("Value error, ")]
        raise InputError(": ".join(map(str, parts)) + ".") from error
    except KeyError as error:
        raise InputError(f"{place}: {error} is missing or unknown.") from error
    except json.JSONDecodeError as error:
        raise InputError(f"{place} is not valid JSON: {error}.") from error
    except (ValueError, TypeError, IndexError, AttributeError, SyntaxError, csv.Error) as error:
        raise InputError(f"{place} is not in the expected format: {error}.") from error


def read_json(path: Path) -> Any:
    with blaming(path):
        return json.loads(path.read_text("utf-8-sig"))


def read_rows(path: Path) -> dict[str, Any]:
    """The rows of a Parquet, CSV, JSON or JSON Lines file, each under the name of its place."""
    suffix = path.suffix.lower()
    with blaming(path):
        if suffix == ".parquet":
            require("parquet", "pyarrow")
            from pyarrow import parquet

            rows = parquet.read_table(path).to_pylist()
        elif suffix == ".csv":
            rows = list(csv.DictReader(io.StringIO(path.read_text("utf-8-sig"))))
            rows = [row for row in rows if any(str(cell or "").strip() for cell in row.values())]
        elif (text := path.read_text("utf-8-sig")).lstrip().startswith("["):
            rows = json.loads(text)
        else:  # Table exports are JSON Lines even when they are named .json.
            rows = None
    if rows is None:
        return _json_lines(path, text)
    return {f"{path}, row {number}": row for number, row in enumerate(rows, 1)}


def _json_lines(path: Path, text: str) -> dict[str, Any]:
    rows = {}
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            with blaming(place := f"{path}, line {number}"):
                rows[place] = json.loads(line)
    return rows


def convert_rows[T](path: Path, convert: Callable[[Any], list[T]]) -> list[T]:
    converted = []
    for place, row in read_rows(path).items():
        with blaming(place):
            converted += convert(row)
    return converted


def write_json(path: Path, data: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".part")
    draft.write_text(json.dumps(data, indent=1) + "\n", "utf-8")
    draft.replace(path)


def json_files(path: Path) -> list[Path]:
    files = sorted(path.glob("*.json")) if path.is_dir() else [path]
    if not files:
        raise InputError(f"{path} holds no .json file.")
    return files


def locate(root: Path, *names: str) -> Path:
    """The first of these files that exists, or else the first, for an error to name."""
    paths = [root / name for name in names]
    return next((path for path in paths if path.is_file()), paths[0])


def sexagesimal(text: str) -> float:
    """Seconds from a benchmark's clock time, read as loosely as its own code does: 75:8 passes."""
    fields = reversed(text.split(":"))
    return sum(float(field) * 60.0**place for place, field in enumerate(fields))
