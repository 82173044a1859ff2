"""A real cluster of two nodes, one of which is killed in the middle of a video."""

import ipaddress
import json
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest

from backglance.evals.folder import RunFolder
from backglance.watch import cluster
from support import benchmarks
from support.cli import ROOT
from support.clusters import choose_by_sight, on_fake_worker, wait_for
from support.stories import library, stored, story

pytestmark = [
    pytest.mark.cluster,
    pytest.mark.skipif(not find_spec("ray"), reason="needs the ray extra"),
]

VIDEOS = {"a.mp4": ["red", "green"], "b.mp4": ["blue", ""], "c.mp4": ["yellow", "blue"]}


@pytest.fixture
def nodes(tmp_path, monkeypatch):
    # Without this file Ray asks the cloud metadata addresses where it runs, even with usage off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    sockets = tempfile.mkdtemp()  # A socket's path has to be short.
    for name, value in {
        "HOME": tmp_path,
        "RAY_TMPDIR": sockets,
        "RAY_USAGE_STATS_ENABLED": 0,
        "RAY_USAGE_STATS_REPORT_URL": "off",  # Or Ray reports, once, that reporting is off.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": 0,  # On any system, this keeps Ray on loopback.
        "PYTHONPATH": ROOT / "tests",
        "CLUSTER_FLAGS": tmp_path,
    }.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr(cluster, "on_worker", on_fake_worker)
    from ray.cluster_utils import Cluster

    nodes = Cluster()
    try:
        with monkeypatch.context() as own:
            own.setenv("BACKGLANCE_HOME", str(tmp_path / "head"))
            nodes.add_node(include_dashboard=False, no_monitor=True)
            own.setenv("BACKGLANCE_HOME", str(tmp_path / "doomed"))
            own.setenv("CLUSTER_DOOMED", "1")
            nodes.add_node()
        yield nodes
    finally:
        nodes.shutdown()
        shutil.rmtree(sockets, ignore_errors=True)


def listening():
    ours = {process.pid for process in [psutil.Process(), *psutil.Process().children(True)]}
    sockets = [s for s in psutil.net_connections() if s.pid in ours and s.status == "LISTEN"]
    return {ipaddress.ip_address(s.laddr.ip.removeprefix("::ffff:")) for s in sockets}


def answers(out):
    records = RunFolder(Path(out)).records("backglance")
    return {
        id_: (r.error, r.response, r.correct, r.answer["text"], r.answer["citations"])
        for id_, r in records.items()
    }


def test_a_lost_node_changes_no_record_and_no_score(cli, nodes, chroma_url, tmp_path):
    for name, colours in VIDEOS.items():
        story(name, colours)
    shutil.copy("a.mp4", "copy.mp4")
    names = [*VIDEOS, "copy.mp4"]
    asked = {"question": "What colour is the square?", "answer": "C"}
    rows = [benchmarks.custom_row(name, video=name, at=None, **asked) for name in names]
    run = ["eval", "custom", benchmarks.write_lines(tmp_path / "questions.jsonl", rows), "--json"]
    spread = ["--ray", nodes.address, "--chroma-url", chroma_url]

    def kill_midway():
        try:
            wait_for(tmp_path / "midway")
            addresses = listening()
            nodes.remove_node(*nodes.worker_nodes, allow_graceful=False)
            return addresses
        finally:
            (tmp_path / "killed").touch()

    with ThreadPoolExecutor(1) as pool:
        killing = pool.submit(kill_midway)
        many = cli(*run, "--out", "many", *spread)
        assert many.code == 0, many.err
        assert {address.is_loopback for address in killing.result()} == {True}
    assert not cli.requests
    loads = (tmp_path / "loads").read_text().split()
    assert len(loads) == len(set(loads)) >= 2

    cli.reply = choose_by_sight
    one = cli(*run, "--out", "one")
    assert answers("many") == answers("one")
    scores = [result.json["methods"]["backglance"]["overall"] for result in (many, one)]
    assert 0 < scores[0] == scores[1] < 100

    story("new.mp4", ["green", "red"])
    shutil.copy("new.mp4", "twin.mp4")
    watched = cli("watch", "a.mp4", "new.mp4", "twin.mp4", "missing.mp4", "--json", *spread)
    lines = {Path(row["source"]).name: row for row in map(json.loads, watched.out.splitlines())}
    assert "0 of 4 sources" in watched.err and "4 of 4 sources" in watched.err
    assert watched.code == 1 and lines.pop("missing.mp4")["error"]
    assert [name for name, row in lines.items() if row["usage"]["model_calls"]] == ["new.mp4"]

    cli("watch", "new.mp4")
    for name in [*VIDEOS, "new.mp4"]:
        shared = library(home=tmp_path / "empty", chroma_url=chroma_url).open(name)
        assert stored(shared) == stored(library().open(name)) != {}
