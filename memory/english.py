"""TextBlob's English lexicon and tagger, which need no download."""

import sys
import threading
from functools import cache
from importlib import import_module, util
from typing import Any

_importing = threading.Lock()


@cache
def textblob_en() -> Any:
    """Imported without its parent package, which takes a second to load NLTK and SciPy."""
    with _importing:
        if "textblob" in sys.modules or not (parent := util.find_spec("textblob")):
            return import_module("textblob.en")
        sys.modules["textblob"] = util.module_from_spec(parent)
        try:
            return import_module("textblob.en")
        finally:  # So that a program's own import of TextBlob gets all of it.
            for name in ("textblob", "textblob._text", "textblob.en"):
                sys.modules.pop(name, None)
