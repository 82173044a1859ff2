import pytest

from backglance.prompts.times import without_times


@pytest.mark.parametrize(
    "typed",
    [
        "at 1:23",
        "at around 01:02:03",
        "from 0:10 to 0:20",
        "(0:10-0:20)",
        "at 12.5s",
        "at 1m30s",
        "between 10 and 20 seconds",
        "after about 12 seconds",
        "at the 30-second mark",
        "12 seconds into the video",
        "5 minutes ago",
        "at second 12",
    ],
)
def test_a_typed_time_is_taken_out(typed):
    assert without_times(f"The van leaves {typed}.") == "The van leaves."


def test_in_chinese_too():
    assert without_times("货车在第12秒时离开。") == "货车离开。"


@pytest.mark.parametrize("text", ["She holds it for 10 seconds.", "It is 16:9.", "At 5 stops."])
def test_other_numbers_stay(text):
    assert without_times(text) == text


def test_a_time_stays_only_if_the_video_says_that_very_time():
    assert without_times("It opens at 9:30.", "OPEN 9:30") == "It opens at 9:30."
    assert without_times("It opens at 9:30.", "OPEN 19:30") == "It opens."
