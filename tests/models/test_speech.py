import io
import shutil
import subprocess

import av
import numpy as np
import pytest

from backglance.errors import InputError
from backglance.models.speech import RATE, Listener, parse_segments, sentences
from backglance.settings import Settings
from backglance.video.source import Cue


@pytest.fixture(scope="module")
def listener():
    return Listener(Settings.model_fields["speech_model"].default)


def say(text, voice="en-us"):
    if not shutil.which("espeak-ng"):
        pytest.skip("needs espeak-ng")
    wave = subprocess.check_output(["espeak-ng", "--stdout", "-s", "140", "-v", voice, text])
    resampler = av.AudioResampler("flt", "mono", RATE)
    with av.open(io.BytesIO(wave)) as file:
        parts = [part for frame in file.decode(audio=0) for part in resampler.resample(frame)]
    return np.concatenate([part.to_ndarray()[0] for part in parts])


def tone(seconds, *pitches):
    time = np.arange(int(seconds * RATE), dtype=np.float32) / RATE
    return sum((0.1 * np.sin(2 * np.pi * pitch * time) for pitch in pitches), 0 * time)


def music():
    fade = np.exp(-np.linspace(0, 4, RATE // 2, dtype=np.float32))
    notes = [262, 330, 392, 349, 294, 440, 392, 262] * 2
    return np.concatenate([tone(0.5, note, note * 1.5, note * 2) * fade for note in notes])


def test_loops_noise_labels_and_times_past_the_end_are_dropped():
    stuck = "".join(f"<|{n}.00|> Thanks.<|{n + 1}.00|>" for n in range(2, 7))
    text = (
        f"<|0.00|> [Music]<|1.00|><|1.00|> Go{' on and' * 20}<|2.00|>{stuck}"
        "<|7.00|> No, no, no, 1000000.<|9.00|><|9.00|> Bye."
    )
    assert parse_segments(text, 0, 8) == [
        Cue(1, 2, " Go on and"),
        Cue(2, 3, " Thanks."),
        Cue(7, 8, " No, no, no, 1000000."),
    ]


@pytest.mark.parametrize(
    ("segments", "expected"),
    [
        ([" Ask Dr. Lee for", " 2.5 mg. Now!"], ["Ask Dr. Lee for 2.5 mg.", "Now!"]),
        (["你好。今天", "开会。"], ["你好。", "今天开会。"]),
    ],
)
def test_segments_are_recut_into_sentences(segments, expected):
    cues = sentences([Cue(n, n + 1, text) for n, text in enumerate(segments)], [(0, 2)])
    assert [cue.text for cue in cues] == expected


def test_a_rough_time_does_not_stretch_a_sentence_across_a_pause():
    cues = sentences([Cue(0, 2.25, " One."), Cue(2.25, 4, " Two.")], [(5, 7), (20, 22)])
    assert cues == [Cue(5, 7, "One."), Cue(20.25, 22, "Two.")]


def test_a_sound_that_would_be_cut_short_is_refused(listener):
    with pytest.raises(ValueError, match="30 seconds"):
        listener.transcribe([tone(31)])


@pytest.mark.real_model
def test_silence_tones_noise_and_music_yield_no_speech(listener):
    noise = np.random.default_rng(0).normal(0, 0.1, 5 * RATE).astype(np.float32)
    sounds = [tone(0), tone(5), tone(5, 440), noise, music()]
    assert [listener.voiced(sound) for sound in sounds] == [[]] * 5
    assert listener.transcribe(sounds) == [[]] * 5


@pytest.mark.real_model
def test_each_sound_is_written_in_its_own_language_at_its_own_times(listener):
    first = np.concatenate([music(), say("The meeting will start in the morning.")])
    english = np.concatenate([first, tone(6), say("Please remember to close the window.")])
    german = say("Guten Morgen, meine Damen und Herren. Das Wetter ist heute sehr schön.", "de")

    (one, two), nothing, other = listener.transcribe([english, tone(1), german])

    assert "morning" in one.text
    assert "window" in two.text
    pause = len(first) / RATE
    expected = [8, pause, pause + 6, len(english) / RATE]
    assert [one.start, one.end, two.start, two.end] == pytest.approx(expected, abs=0.8)
    assert nothing == []
    assert "Morgen" in other[0].text
    assert other[-1].end <= len(german) / RATE


@pytest.mark.real_model
def test_expected_words_and_a_fixed_language_steer_the_spelling(listener):
    sound = say("Please send the report to Kathryn Smyth.")

    def heard(**hints):
        return " ".join(cue.text for cue in Listener(listener.name, **hints).transcribe([sound])[0])

    assert "Kathryn Smyth" not in heard(language="english")
    assert "Kathryn Smyth" in heard(language="en", vocabulary="Kathryn Smyth")
    with pytest.raises(InputError, match="Unknown language"):
        heard(language="elvish")
