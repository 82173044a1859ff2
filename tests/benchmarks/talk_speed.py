"""Seconds until a talk's words can be asked about, against faster-whisper alone.

    python tests/benchmarks/talk_speed.py VIDEO [--runs N]

Both have the same weights, precision, voice detector and greedy search. Each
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


def in_backglance(video):
    from backglance import Backglance

    with tempfile.TemporaryDirectory() as home, Backglance(home=home) as library:
        while True:
            yield library.open(video).transcript()
            library.forget(video)


def measure(job, video, weights):
    passes = whisper_alone(video, weights) if job == "whisper" else in_backglance(video)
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
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    runs = {"whisper": [], "backglance": []}
    with tempfile.TemporaryDirectory() as folder:
        weights = converted(folder)
        for job in [*runs] * args.runs:
            command = [sys.executable, __file__, "--measure", job, args.video, weights]
            runs[job].append(json.loads(subprocess.check_output(command).splitlines()[-1]))
    for key in runs["whisper"][0]:
        alone, ours = (statistics.median(run[key] for run in one) for one in runs.values())
        print(f"{key}: {ours:.1f} s, {ours / alone:.2f} times faster-whisper's {alone:.1f} s")


if __name__ == "__main__":
    measure(*sys.argv[2:]) if sys.argv[1:2] == ["--measure"] else main()
