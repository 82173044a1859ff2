"""Seconds until a talk's words can be asked about, and until it is fully watched.

    python tests/benchmarks/talk_speed.py VIDEO OTHER_CHECKOUT [--runs N]

The first is held against faster-whisper alone, with the same weights, precision, voice detector
and greedy search. The second is held against another checkout, a folder named `backglance`. Each
timing has a new process and an empty memory. It is taken twice there: cold, from before the
imports, and then warm, with the models loaded. The median of the runs is printed.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parents[2]


def whisper_alone(video, weights):
    import av
    import numpy as np
    from faster_whisper import WhisperModel

    model = WhisperModel(weights, compute_type="auto", cpu_threads=os.cpu_count())
    while True:
        with av.open(video) as container:
            resampler = av.AudioResampler("flt", "mono", 16_000)
            pieces = [
                p.to_ndarray()[0] for f in container.decode(audio=0) for p in resampler.resample(f)
            ]
        yield list(model.transcribe(np.concatenate(pieces), beam_size=1, vad_filter=True)[0])


def in_backglance(video, job):
    from backglance import Backglance

    with tempfile.TemporaryDirectory() as home, Backglance(home=home) as library:
        while True:
            opened = library.open(video)
            yield opened.transcript() if job == "words" else opened.watch()
            library.forget(video)
            library.models.chat.forget_frames()


def measure(job, video, weights):
    passes = whisper_alone(video, weights) if job == "whisper" else in_backglance(video, job)
    found = {}
    for state in ("cold", "warm"):
        wall, cpu = time.perf_counter(), time.process_time()
        next(passes)
        found |= {f"{state} wall": time.perf_counter() - wall}
        found |= {f"{state} CPU": time.process_time() - cpu}
    passes.close()
    print(json.dumps(found))


def converted(folder):
    from ctranslate2.converters import TransformersConverter

    from backglance.models.runtime import fetch
    from backglance.settings import load_settings

    source = fetch(load_settings().speech_model)
    converter = TransformersConverter(
        source, copy_files=["tokenizer.json", "preprocessor_config.json"]
    )
    return converter.convert(f"{folder}/whisper", quantization="int8")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("video", type=Path)
    parser.add_argument("other", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    if not (args.other.name == "backglance" and (args.other / "app.py").exists()):
        parser.error("the other checkout must be a folder named backglance")
    jobs = {
        "faster-whisper alone": ("whisper", HERE),
        "words": ("words", HERE),
        "watch, other": ("watch", args.other.resolve()),
        "watch": ("watch", HERE),
    }
    runs = {name: [] for name in jobs}
    with tempfile.TemporaryDirectory() as folder:
        weights = converted(folder)
        for name, (job, checkout) in [*jobs.items()] * args.runs:
            command = [sys.executable, __file__, "--measure", job, args.video, weights]
            path = {"PYTHONPATH": str(checkout.parent)}
            printed = subprocess.check_output(command, env=os.environ | path)
            runs[name].append(json.loads(printed.splitlines()[-1]))
    for key in runs["watch"][0]:
        took = {name: statistics.median(run[key] for run in runs[name]) for name in jobs}
        print(f"{key}:", ", ".join(f"{name} {seconds:.1f} s" for name, seconds in took.items()))
        print(
            f"  words take {took['words'] / took['faster-whisper alone']:.2f} times as long;",
            end="",
        )
        print(f" the watch is {took['watch, other'] / took['watch']:.2f} times as fast")


if __name__ == "__main__":
    measure(*sys.argv[2:]) if sys.argv[1:2] == ["--measure"] else main()
