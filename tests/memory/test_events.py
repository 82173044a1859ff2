"""Cutting episodes, short-term memory, the forest and the links between layers."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backglance.memory import forest
from backglance.memory.recent import event_wise, reservoir, window_and_buffer
from backglance.memory.records import Span
from backglance.memory.segmenters import Bocpd, Cutter, FixedLength, HistogramDrift, Point
from support.stories import note, spans, view_over

seeded = settings(max_examples=40, derandomize=True, deadline=None, database=None)


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


def embeddings(lengths, within, between, seed):
    """Unit vectors whose cosine is about `within` inside a run and `between` across runs."""
    chance = np.random.default_rng(seed)
    common, runs = unit(chance.normal(size=512)), []
    for length in lengths:
        own, noise = unit(chance.normal(size=512)), unit(chance.normal(size=(length, 512)))
        shares = np.sqrt([between, within - between, 1 - within])
        runs.append(unit(shares[0] * common + shares[1] * own + shares[2] * noise))
    return np.concatenate(runs)


def cut(detector, features):
    cutter = Cutter(detector)
    return [span for t, feature in enumerate(features) for span in cutter.push(Point(t, feature))]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("within", "between"), [(0.9, 0.0), (0.92, 0.6), (0.97, 0.7)])
def test_bocpd_finds_known_boundaries_and_no_others(within, between, seed):
    found = cut(Bocpd, embeddings([20, 7, 60, 12, 30], within, between, seed))
    assert spans(found) == [(0, 20), (20, 27), (27, 87), (87, 99)]


@pytest.mark.parametrize("within", [0.6, 0.85, 0.9999])
def test_bocpd_cuts_one_long_scene_only_at_its_longest_run(within):
    assert spans(cut(Bocpd, embeddings([520], within, 0.3, seed=0))) == [(0, 500)]


def test_an_episode_ends_when_the_picture_has_long_been_still():
    cutter = Cutter(Bocpd)
    for time, feature in enumerate(embeddings([5], 0.9, 0.3, seed=0)):
        cutter.push(Point(time, feature))
    assert cutter.wait(33, last=False) == []
    assert cutter.wait(34, last=False) == [Span(0, 5)]
    assert cutter.wait(99, last=True) == []


def test_fixed_segments_last_32_seconds():
    assert spans(cut(FixedLength, [np.zeros(0)] * 70)) == [(0, 32), (32, 64)]


def test_a_histogram_that_correlates_under_a_fifth_starts_an_event():
    def bump(centre):
        return np.exp(-(((np.arange(256) - centre) / 20) ** 2))

    assert spans(cut(HistogramDrift, [bump(c) for c in (60, 65, 70, 200, 195)])) == [(0, 3)]


def test_short_window_and_medium_buffer():
    times = window_and_buffer(Span(0, 100))
    assert times == [*range(69, 93), *np.arange(92.5, 100.1, 0.5)]
    assert window_and_buffer(Span(0, 0)) == [0]


def test_the_reservoir_gives_every_second_an_even_chance():
    assert reservoir(Span(5, 9)) == [5, 6, 7, 8]
    samples = np.array([np.subtract(reservoir(Span(s, s + 128)), s) for s in range(200)])
    assert samples.shape == (200, 32)
    assert np.histogram(samples, 4, (0, 128))[0] / samples.size == pytest.approx([0.25] * 4, 0.1)


def test_short_term_memory_drops_the_oldest_whole_event():
    events = [note("episodes", 0, 10), note("episodes", 10, 25)]
    assert event_wise(view_over(events, 31)) == list(range(32))
    assert event_wise(view_over(events, 32)) == list(range(10, 33))
    assert event_wise(view_over(events, 45)) == list(range(25, 46))
    long = event_wise(view_over(events, 300))
    assert len(long) == 32 and min(long) >= 25


def test_the_merge_score_prefers_alike_and_low_neighbours():
    vectors = [np.array([np.cos(angle), np.sin(angle)]) for angle in (0, 0.5, 0.6, 1.5)]
    leaves = [note("episodes", t, t + 1) for t in range(4)]
    assert forest.best_pair(leaves, vectors) == 1
    leaves[2] = note("pins", 2, 3, level=1)  # 0.995 - 0.1 still beats 0.878.
    assert forest.best_pair(leaves, vectors) == 1
    leaves[2] = note("pins", 2, 3, level=2)
    assert forest.best_pair(leaves, vectors) == 0


def test_a_short_child_gets_few_of_the_keyframes():
    long = note("pins", 0, 600, keyframes=np.linspace(0, 599, 16).tolist())
    short = note("episodes", 600, 632, keyframes=list(range(600, 632, 2)))
    times = forest.merged_keyframes(long, short)
    assert 14 <= len(times) <= 16 and sum(time >= 600 for time in times) == 1


@st.composite
def forests(draw):
    """Every node, and the roots after each leaf, with merges chosen at random."""
    nodes, roots, history, time = [], [], {}, 0
    for length, idle in draw(st.lists(st.tuples(st.integers(1, 9), st.integers(0, 1)), min_size=1)):
        start, time = time + idle, time + idle + length
        seen = note("observations", start)
        roots.append(note("episodes", start, time, children=[seen.id]))
        nodes += [seen, roots[-1], note("pins", start, known_at=time, children=[roots[-1].id])]
        if len(roots) > forest.MOST_ROOTS:
            at = draw(st.integers(0, forest.MOST_ROOTS - 1))
            a, b = roots[at : at + 2]
            level = max(forest.level(a), forest.level(b)) + 1
            roots[at : at + 2] = [
                note("pins", a.start, b.end, "merged", time, [a.id, b.id], str(level), level=level)
            ]
            nodes.append(roots[at])
        history[time] = list(roots)
    return nodes, history


@seeded
@given(forests(), st.data())
def test_the_roots_at_any_time_are_those_that_stood_then(grown, data):
    nodes, history = grown
    at = data.draw(st.sampled_from(sorted(history)))
    assert forest.roots(view_over(nodes, at)) == history[at]

    view = view_over(nodes, at, since=data.draw(st.integers(0, at)))
    roots = forest.roots(view)
    assert all(first.end <= second.start for first, second in pairwise(roots))
    assert all(any(r.start <= e.start < r.end for r in roots) for e in view["episodes"])


@seeded
@given(forests(), st.integers(0, 60))
def test_links_run_both_ways_and_never_into_the_future(grown, at):
    view = view_over(grown[0], at)
    for node in grown[0]:
        assert (view.get(node.id) == node) == (node.known_at <= at)
        if node.known_at <= at:
            assert [child.id for child in view.children(node)] == node.children
            assert all(node in view.parents(child) for child in view.children(node))
        assert all(node.id in up.children and up.known_at <= at for up in view.parents(node))


@seeded
@given(forests(), st.randoms(use_true_random=False))
def test_pruning_leaves_no_ancestor_or_descendant(grown, chance):
    nodes = {node.id: node for node in grown[0] if node.end > node.start}

    def under(node):
        return {node.id}.union(*(under(nodes[name]) for name in node.children if name in nodes))

    ranked = chance.sample(list(nodes.values()), len(nodes))
    unrelated = [n for n in ranked if n.id not in under(ranked[0]) and ranked[0].id not in under(n)]
    assert forest.prune_lineage(ranked, 2) == [ranked[0], *unrelated[:1]]
