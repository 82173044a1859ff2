"""Speech: Silero finds the voice, Whisper writes it down.

Whisper's encoder is one of the networks, so it can use a GPU. Its decoder, which works a token at
a time, runs in CTranslate2.
"""

import itertools
import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backglance.errors import InputError
from backglance.models.networks import Network, exported, load_tokenizer, threads
from backglance.models.runtime import Lazy, read_config
from backglance.video.source import Cue

Sound = NDArray[np.float32]  # Mono, at RATE.
Span = tuple[float, float]

RATE = 16_000
LONGEST = 30  # Seconds that Whisper hears at once.
BATCH = 4
SILENT_PEAK = 1e-4  # About three steps of 16-bit sound.
WORTH_RESUMING = 1.0  # Seconds of voice left when Whisper stops early.
SEAM_REACH = 0.7  # Seconds by which Whisper may overshoot a pause.

_SEGMENT = re.compile(r"<\|([\d.]+)\|>([^<]+)(?:<\|([\d.]+)\|>)?")
_LOOP = re.compile(r"(.{2,80}?)\1{5,}")
_NOISE_LABEL = re.compile(r"\W*|[\[(*♪].*[\])*♪]")  # Such as "[Music]".
_SENTENCE_END = re.compile(
    r"(?<=[.?!؟।])(?<!\b[A-Z]\.)(?<!\b[DMS][rst]\.)(?<!Mrs\.) |(?<=[。？！])"
)


class Listener:
    def __init__(self, name: str, language: str | None = None, vocabulary: str = "") -> None:
        self.name, self._language, self._vocabulary = name, language, vocabulary.strip()
        self._voice_detector = Lazy(_load_voice_detector)
        self._encoder = Network(name, "WhisperEncoder")
        self._tokenizer = Lazy(lambda: load_tokenizer(name))
        self._decoder = Lazy(self._load_decoder)

    def voiced(self, sound: Sound) -> list[Span]:
        """The start and end, in seconds, of each stretch of speech."""
        if np.abs(sound).max(initial=0) < SILENT_PEAK:
            return []
        vad = self._voice_detector()
        options = vad.VadOptions(
            min_speech_duration_ms=150, min_silence_duration_ms=600, speech_pad_ms=200
        )
        found = vad.get_speech_timestamps(sound, options, RATE)
        return [(span["start"] / RATE, span["end"] / RATE) for span in found]

    def transcribe(self, sounds: Sequence[Sound]) -> list[list[Cue]]:
        """The sentences of each sound, in its own language, timed from its start."""
        if any(len(sound) > LONGEST * RATE for sound in sounds):
            raise ValueError(f"A sound to transcribe may last {LONGEST} seconds at most.")
        voices = [self.voiced(sound) for sound in sounds]
        # Whisper invents words over music and silence, so it hears only the voice, spliced.
        spliced = [_splice(sound, voice) for sound, voice in zip(sounds, voices, strict=True)]
        segments: list[list[Cue]] = [[] for _ in sounds]
        waiting = [(index, 0.0) for index, voice in enumerate(voices) if voice]
        while waiting:
            batch, waiting = waiting[:BATCH], waiting[BATCH:]
            texts = self._whisper([spliced[index][round(at * RATE) :] for index, at in batch])
            for (index, at), text in zip(batch, texts, strict=True):
                end = len(spliced[index]) / RATE
                segments[index] += parse_segments(text, at, end)
                # Whisper may stop after a sentence, and expects to be given the rest.
                reached = segments[index][-1].end if segments[index] else at
                if at + 1 < reached < end - WORTH_RESUMING:
                    waiting.append((index, reached))
        return [sentences(heard, voice) for heard, voice in zip(segments, voices, strict=True)]

    def prepare(self) -> None:
        """Load all that `transcribe` needs, which it does itself only once it hears a voice."""
        for load in self._voice_detector, self._decoder, self._encoder.load, self._tokenizer:
            load()

    def _whisper(self, sounds: list[Sound]) -> list[str]:
        """Each sound's text with Whisper's time marks, or "" where it doubts there was speech."""
        import ctranslate2

        decoder, tokenizer = self._decoder(), self._tokenizer()
        states = [self._encoder(features=_spectrogram(one, decoder.n_mels))[0] for one in sounds]
        encoded = ctranslate2.StorageView.from_array(np.concatenate(states))
        # Whisper spells as the text before did, so the expected words pose as that text.
        words = re.sub("[<>]", "", f" {self._vocabulary}.")
        expected = tokenizer.encode(words, add_special_tokens=False).tokens
        lead = ["<|startofprev|>", *expected[:200]] if self._vocabulary else []
        prompts = [[*lead, "<|startoftranscript|>"] for _ in sounds]
        if decoder.is_multilingual:
            for prompt, language in zip(prompts, self._languages(encoded), strict=True):
                prompt += [language, "<|transcribe|>"]
        results = decoder.generate(
            encoded,
            prompts,
            beam_size=1,
            return_scores=True,
            return_no_speech_prob=True,
        )
        return [
            ""
            if result.no_speech_prob > 0.6 and result.scores[0] < -1  # Whisper's own rule.
            else self._spelled(result.sequences_ids[0])
            for result in results
        ]

    def _languages(self, encoded: Any) -> list[str]:
        if not self._language:
            return [ranked[0][0] for ranked in self._decoder().detect_language(encoded)]
        names = json.loads((exported(self.name, "ctranslate2") / "languages.json").read_bytes())
        code = names.get(self._language, self._language)
        if code not in names.values():
            raise InputError(f"Unknown language {code!r}. Give a code such as en, de or zh.")
        return [f"<|{code}|>"] * encoded.shape[0]

    def _spelled(self, ids: list[int]) -> str:
        """Time marks follow the vocabulary, a fiftieth of a second apart."""
        tokenizer = self._tokenizer()
        zero = tokenizer.encode("<|notimestamps|>", add_special_tokens=False).ids[0] + 1
        return "".join(
            "".join(f"<|{(id_ - zero) / 50:.2f}|>" for id_ in run)
            if marks
            else tokenizer.decode(run)
            for marks, (*run,) in itertools.groupby(ids, key=lambda id_: id_ >= zero)
        )

    def _load_decoder(self) -> Any:
        import ctranslate2

        if read_config(self.name).get("model_type") != "whisper":
            raise InputError(f"Speech model {self.name!r} is not a Whisper model.")
        folder = str(exported(self.name, "ctranslate2"))
        return ctranslate2.models.Whisper(folder, compute_type="auto", intra_threads=threads())


def parse_segments(text: str, start: float, end: float) -> list[Cue]:
    """Whisper's `<|0.00|> words<|1.50|>` for the sound from `start` to `end`, without loops."""
    segments = [
        Cue(
            start + float(opens),
            min(start + float(closes), end) if closes else end,
            _LOOP.sub(r"\1", words).replace("\N{REPLACEMENT CHARACTER}", ""),
        )
        for opens, words, closes in _SEGMENT.findall(text)
        if not _NOISE_LABEL.fullmatch(words.strip())
    ]
    runs = [list(run) for _, run in itertools.groupby(segments, key=lambda cue: cue.text)]
    kept = [cue for run in runs for cue in (run if len(run) <= 3 else run[:1])]
    return [cue for cue in kept if cue.start < cue.end]


def sentences(segments: list[Cue], voice: list[Span]) -> list[Cue]:
    """Recut segments of the spliced voice into sentences, timed on the whole sound."""
    cues: list[Cue] = []
    for segment in segments:
        texts = [text for text in _SENTENCE_END.split(segment.text) if text.strip()]
        # Sentences share their segment's time by their length.
        lengths = np.cumsum([0, *map(len, texts)])
        cuts = segment.start + lengths / lengths[-1] * (segment.end - segment.start)
        for text, span in zip(texts, itertools.pairwise(cuts), strict=True):
            piece = Cue(*_unsplice(span, voice), text)
            if cues and _runs_on(cues[-1], piece):
                cues[-1] = Cue(cues[-1].start, piece.end, cues[-1].text + text)
            else:
                cues.append(piece)
    return [Cue(cue.start, cue.end, cue.text.strip()) for cue in cues]


def _splice(sound: Sound, voice: list[Span]) -> Sound:
    parts = [sound[round(start * RATE) : round(end * RATE)] for start, end in voice]
    return np.concatenate([sound[:0], *parts])


def _unsplice(span: Span, voice: list[Span]) -> Span:
    """Where a span of the spliced voice lies in the whole sound."""
    parts, seam = [], 0.0
    for start, end in voice:
        shift = start - seam
        parts.append((max(span[0] + shift, start), min(span[1] + shift, end)))
        seam += end - start
    # Whisper's times are rough: a sliver beyond a pause must not stretch a sentence across it.
    enough = min(SEAM_REACH, max(end - start for start, end in parts))
    kept = [(start, end) for start, end in parts if end - start >= enough]
    return float(kept[0][0]), float(kept[-1][1])


def _runs_on(cue: Cue, following: Cue) -> bool:
    """Whether a sentence goes on; the limits cut speech that Whisper left unpunctuated."""
    unfinished = not _SENTENCE_END.search(cue.text + " ")
    return unfinished and following.start - cue.end < 1 and following.end - cue.start < 15


def _load_voice_detector() -> Any:
    from faster_whisper import vad

    vad.get_vad_model()
    return vad


def _spectrogram(sound: Sound, bands: int) -> NDArray[np.float32]:
    from faster_whisper.feature_extractor import FeatureExtractor

    whole = np.pad(sound, (0, LONGEST * RATE - len(sound)))
    return np.asarray(FeatureExtractor(bands)(whole, padding=0)[None], np.float32)
