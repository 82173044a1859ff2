"""Choosing a device, and leaving it. The GPUs here are stand-ins."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from backglance.errors import InputError
from backglance.models import runtime
from backglance.models.bundle import Models
from backglance.settings import load_settings


@pytest.fixture
def gpu(monkeypatch):
    """Puts in an NVIDIA card, with this fault and this much free."""

    def fit(fault=None, free=20e9, device="auto"):
        def kernel(on):
            if fault and on.type == "cuda":
                raise RuntimeError(f"{fault}\nAnd many lines of advice.")

        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (free, 24e9))
        monkeypatch.setattr(runtime, "try_kernel", kernel)
        Models(load_settings(device=device))

    runtime._choose_device.cache_clear()
    yield fit
    runtime._choose_device.cache_clear()
    runtime.use_device("auto")


@pytest.mark.parametrize(
    ("card", "chosen", "said"),
    [
        ({}, "cuda", []),
        ({"device": "CPU"}, "cpu", []),
        ({"device": "cuda:1", "free": 1e9}, "cuda:1", []),
        ({"fault": "no kernel image"}, "cpu", ["no kernel image"]),
        ({"free": 1.2e9}, "cpu", ["only 1.2 GB of it is free"]),
    ],
)
def test_a_gpu_that_is_too_old_or_too_full_is_left_with_one_line(gpu, caplog, card, chosen, said):
    gpu(**card)
    assert str(runtime.device()) == str(runtime.device()) == chosen
    assert [record.message.partition(": ")[2] for record in caplog.records] == said


def test_a_device_that_was_named_must_work(gpu):
    gpu("no kernel image", device="cuda")
    with pytest.raises(InputError, match=r"cuda fails: no kernel image$"):
        runtime.device()
    with pytest.raises(InputError, match="Setting device"):
        load_settings(device="gpu")


class Placed:
    dtype = torch.float32

    def __init__(self, device):
        self.device = torch.device(device)

    def to(self, where):
        self.device = where if isinstance(where, torch.device) else self.device
        return self


@pytest.mark.parametrize(("device", "alone"), [("mps", True), ("cuda", False)])
def test_apples_gpu_has_one_thread_at_a_time(device, alone):
    running, together = set(), threading.Barrier(4, timeout=60)

    def work(model):
        running.add(model)
        time.sleep(0.03) if alone else together.wait()
        crowd = len(running)
        running.remove(model)
        return crowd

    with ThreadPoolExecutor(4) as pool:
        models = [Placed(device) for _ in range(4)]
        crowds = list(pool.map(lambda one: runtime.infer(one, lambda: work(one)), models))
    assert (max(crowds) == 1) == alone


def test_work_that_fills_the_gpu_is_done_on_the_cpu(caplog):
    model = Placed("cuda")

    def work():
        if model.device.type == "cuda":
            time.sleep(0.01)
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return "done"

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: runtime.infer(model, work), range(4))) == ["done"] * 4
    assert [record.message for record in caplog.records] == [
        "The GPU is full, so Placed runs on the CPU."
    ]


def test_any_other_failure_is_not_hidden():
    model = Placed("cuda")
    with pytest.raises(RuntimeError, match="size"):
        runtime.infer(model, lambda: torch.ones(2) @ torch.ones(3))
    assert model.device.type == "cuda"
