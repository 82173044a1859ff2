"""Languages as tracks and file names are tagged with them."""

import re

# Containers use ISO 639-2, which has two codes for some languages. People use ISO 639-1.
_TAGS = (
    "ar ara arabic,cs ces cze czech,da dan danish,de deu ger german,el ell gre greek,"
    "en eng english,es spa spanish,fa fas per persian,fi fin finnish,fr fra fre french,"
    "he heb hebrew,hi hin hindi,hu hun hungarian,id ind indonesian,it ita italian,"
    "ja jpn japanese,ko kor korean,nl nld dut dutch,no nor nob norwegian,pl pol polish,"
    "pt por portuguese,ro ron rum romanian,ru rus russian,sv swe swedish,th tha thai,"
    "tr tur turkish,uk ukr ukrainian,vi vie vietnamese,zh zho chi chinese"
)
_CODES = {tag: row[:2] for row in _TAGS.split(",") for tag in row.split()} | {"und": ""}


def language_code(tag: str | None) -> str:
    """`de` for `ger`, `de-AT` or `German`. Empty if there is no tag."""
    first = re.split("[-_]", (tag or "").lower())[0]
    return _CODES.get(first, first)
