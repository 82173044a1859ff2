import pytest

from backglance.memory.words import terms


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("Αθήνα", "ΑΘΗΝΑ"),
        ("поезда", "Поезд ушёл"),
        ("ресторан", "PECTOPAH"),
        ("مَطَار", "في المطار"),
        ("שָׁלוֹם", "שלום לכם"),
        ("दिल्ली", "नई दिल्\u200dली।"),
        ("서울", "서울역에서"),
        ("อากาศ", "วันนี้อากาศดีมาก"),
    ],
)
def test_a_word_is_found_however_it_is_written(typed, stored):
    assert terms(typed)[-1] in terms(stored)


@pytest.mark.parametrize(("one", "other"), [("कल", "कील"), ("mưa", "mua"), ("нет", "het")])
def test_different_words_stay_apart(one, other):
    assert set(terms(one)).isdisjoint(terms(other))
