"""The state is the whole truth."""

import json
import os
import subprocess
import sys

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from support.cli import ROOT
from support.resume import QUESTIONS, graph_of, model, outcome, save
from support.stories import library

THREAD = {"configurable": {"thread_id": "one"}}


@pytest.mark.parametrize("profile", ["capable", "small"])
def test_a_fork_of_any_checkpoint_gives_the_same_answer_in_a_new_process(film, tmp_path, profile):
    forks, expected = [], []
    for method, questions in [("backglance", QUESTIONS), ("tapestry", QUESTIONS[:1])]:
        saver, path, seen = InMemorySaver(), tmp_path / method, []
        graph = graph_of(saver, profile, method)
        for question in questions:
            answer = outcome(graph.invoke({"source": str(film), "question": question}, THREAD))
            fresh = [saved.config for saved in saver.list(THREAD) if saved.config not in seen]
            seen += fresh
            forks += [(str(path), profile, method, config) for config in fresh]
            expected += [answer] * len(fresh)
        save(saver, path)

    paths = [str(ROOT / "tests"), *filter(None, [os.environ.get("PYTHONPATH")])]
    forked = subprocess.run(
        [sys.executable, "-m", "support.resume"],
        input=json.dumps(forks),
        env=os.environ | {"PYTHONPATH": os.pathsep.join(paths), "LANGGRAPH_STRICT_MSGPACK": "true"},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    assert json.loads(forked.stdout) == expected
    assert any(config["configurable"]["checkpoint_ns"] for *_, config in forks)  # Inside `refine`.
    assert {"answered", "not_found"} <= {answer["status"] for answer in expected}
    assert any(answer["citations"] for answer in expected)


def test_notes_that_are_written_meanwhile_do_not_change_a_resumed_run(film):
    saver, asked = InMemorySaver(), {"source": str(film), "question": QUESTIONS[0], "quick": True}
    graph = graph_of(saver, "capable", "backglance")
    before = outcome(graph.invoke(asked, THREAD))
    (unplanned,) = [state for state in graph.get_state_history(THREAD) if state.next == ("plan",)]
    library(model).watch(film)
    graph = graph_of(saver, "capable", "backglance")
    assert outcome(graph.invoke(None, unplanned.config)) == before
    assert outcome(graph.invoke(asked, {"configurable": {"thread_id": "two"}})) != before
