"""Optional extras, checked for without importing them."""

from importlib.util import find_spec

from backglance.errors import InputError

MODULES = {"ray": ("ray",), "train": ("trl", "peft", "datasets")}


def require(extra: str) -> None:
    if not all(map(find_spec, MODULES[extra])):
        raise InputError(
            f"This needs the {extra} extra. In Backglance's checkout, run: "
            f"pip install -c constraints.txt -e '.[{extra}]'"
        )
