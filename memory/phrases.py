"""The things that an English sentence names."""

import re
from itertools import pairwise

from backglance.memory.english import textblob_en
from backglance.memory.words import terms

DOERS = ("he", "she", "they", "it", "we", "you", "i", "who")
BEING = ("is", "are", "was", "were")
# Nouns that place or count a thing, and so name nothing that could be seen.
NO_THING = (
    r"front|back|top|bottom|side|left|right|middle|cent(?:er|re)|corner|background|foreground"
    r"|distance|end|start|beginning|others?|ones?|each|lots?|couple|group|amount"
    r"|(?:some|any|every|no)?things?|nobody|none"
)


def noun_phrases(text: str, excluded: str = "") -> list[str]:
    """Without their articles, and without words that match the `excluded` pattern."""
    phrases: list[str] = []
    words: list[str] = []
    has_noun = False
    for (word, part), (_, following) in pairwise([*tagged(text), ("", "."), ("", ".")]):
        naming = terms(word) and not re.fullmatch(f"{NO_THING}|{excluded}", word)
        is_noun = naming and part.startswith("NN")
        if is_noun:
            words, has_noun = [*words, word], True
        if has_noun and (not is_noun or part == "NNS" != following):  # A plural ends a compound.
            phrases, words, has_noun = [*phrases, " ".join(words)], [], False
        if not is_noun:
            words = [*words, word] if naming and part == "JJ" else []
    return phrases


def tagged(text: str) -> list[tuple[str, str]]:
    """Each word with its part of speech. The tagger knows only a word's commonest one."""
    tags = list(textblob_en().tag(text))
    words, parts = [word for word, _ in tags], [part for _, part in tags]
    for n in range(1, len(words)):
        if words[n - 1] in DOERS and parts[n].startswith("NN") and words[n - 2] not in BEING:
            parts[n] = "VB"
        elif parts[n - 1] in ("DT", "PRP$") and parts[n:] == ["JJ"]:  # "The interior."
            parts[n] = "NN"
    # "Does" needs a verb, as in "does the bus stop".
    do = next((n for n, word in enumerate(words) if word in ("do", "does", "did")), len(words))
    if not any(part.startswith("VB") for part in parts[do + 1 :]):
        nouns = [part.startswith("NN") for part in parts] + [False]
        last = (n for n in range(do + 2, len(words)) if nouns[n - 1 : n + 2] == [True, True, False])
        if verb := next(last, None):
            parts[verb] = "VB"
    return list(zip(words, parts, strict=True))
