"""`doctor` passes each server that works, and fails each set-up that would not."""

import pytest

from backglance.models.speech import Listener
from support.cli import Cli
from support.fakes import colours_in
from support.server import FakeServer, Status, ToolCall, too_many_images
from support.services import SERVICES, service

CAPABLE = ["image", "odds", "frames", "schema", "tools"]
WARNINGS = {
    "vllm-thinking": ["image"],
    "vllm-no-tools": ["tools"],
    "lm-studio": ["odds"],
    **{hosted: ["image", "odds"] for hosted in ("openai", "openrouter", "gemini")},
}


def healthy(request):
    seen = colours_in(request.images[0]) if request.images else []
    if request.tools:
        return " ".join(seen) or ToolCall("search_memory", {"query": "red van"})
    if request.schema:
        plan = {"parts": [{"target": "van", "kind": "exists"}]}
        return plan if request.schema == "Plan" else {"scene": "Red."}
    if "Yes or No" in request.text:
        return "Yes" if "red" in seen else "No"
    return " ".join(seen) or "Four."


@pytest.fixture
def cli(monkeypatch, capsys):
    return Cli(monkeypatch, capsys)


@pytest.fixture
def doctor(cli, monkeypatch):
    monkeypatch.setattr("backglance.ui.cli.doctor.MODULES", ("av",))
    monkeypatch.setattr("backglance.models.ocr.scripts.lacking", lambda: "")

    def run(**settings):
        flags = (f"--{name.replace('_', '-')}={value}" for name, value in settings.items())
        result = cli("doctor", "--json", "--no-hearing", *flags)
        checks = {check["name"]: check for check in result.json}
        assert result.code == bool(named(checks, "failed"))
        return checks

    return run


def named(checks, status):
    return [name for name, check in checks.items() if check["status"] == status]


@pytest.mark.parametrize("name", SERVICES)
def test_each_server_passes_with_a_warning_for_what_it_lacks(doctor, name):
    with service(name, healthy) as server:
        checks = doctor(**server.settings)
    assert list(checks)[-5:] == CAPABLE
    assert (named(checks, "failed"), named(checks, "warning")) == ([], WARNINGS.get(name, []))


@pytest.mark.parametrize("name", ["ollama", "lm-studio"])
def test_the_default_context_of_a_laptops_server_fails(doctor, name):
    with service(name, healthy, context=4096) as server:
        checks = doctor(**server.settings)
    assert named(checks, "failed") == ["frames"]
    assert "OLLAMA_CONTEXT_LENGTH" in checks["frames"]["advice"]


@pytest.mark.parametrize(
    ("when", "fault", "failed", "advice"),
    [
        (lambda r: r.images, "red", "image", "--mmproj"),
        (lambda r: r.images, too_many_images(0), "image", "--mmproj"),
        (lambda r: True, Status(402, "No credit"), "image", "BACKGLANCE_API_KEY"),
        (lambda r: "Yes or No" in r.text, "Yes", "odds", "yes or no"),
        (lambda r: r.images[1:], too_many_images(1), "frames", "64 images"),
        (lambda r: r.schema, "It is blue.", "schema", "json_schema"),
        (lambda r: r.tools, "No.", "tools", "--tool-call-parser"),
        (lambda r: r.messages[1:], Status(400), "tools", "--tool-call-parser"),
    ],
)
def test_a_set_up_that_would_fail_later_fails_now(doctor, when, fault, failed, advice):
    with FakeServer(lambda request: fault if when(request) else healthy(request)) as server:
        checks = doctor(base_url=server.url)
    assert named(checks, "failed") == [failed]
    assert advice in checks[failed]["advice"]


def test_the_small_profile_needs_no_tools(doctor):
    with FakeServer(lambda request: 400 if request.tools else healthy(request)) as server:
        checks = doctor(base_url=server.url, profile="small")
    assert named(checks, "ok") == list(checks) and "odds" in checks


def test_a_server_that_was_mended_is_learned_afresh(doctor):
    with service("vllm-no-tools", healthy) as server:
        assert named(doctor(**server.settings), "warning") == ["tools"]
        server.reply = healthy
        assert named(doctor(**server.settings), "warning") == []


def test_a_device_that_runs_no_kernel_fails(doctor, monkeypatch):
    monkeypatch.setenv("BACKGLANCE_DEVICE", "cuda:99")
    monkeypatch.setattr("backglance.models.runtime._wanted", "auto")  # Put back afterwards.
    assert named(doctor(), "failed") == ["device"]


def test_a_perception_model_that_cannot_be_had_fails(cli, doctor, monkeypatch):
    monkeypatch.setattr("support.fakes.Listener", lambda: Listener("no such model"))
    with FakeServer(healthy) as server:
        result = cli("doctor", "--base-url", server.url, "--profile", "small")
    assert result.code == 1 and "neither a folder nor a hub name" in result.out
