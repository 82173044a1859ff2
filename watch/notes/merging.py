"""Growing the event forest. It trails the notes as a writer of its own, so it holds up nothing."""

from backglance.errors import ModelError, ModelUnavailableError
from backglance.memory import forest
from backglance.memory.records import Entry, Record, Watermark, record_id
from backglance.memory.words import shorten
from backglance.models.messages import user
from backglance.prompts import render
from backglance.watch.notes.summaries import TOKENS_A_WORD
from backglance.watch.run import Batcher, WatchRun


def unmerged(run: WatchRun) -> range:
    """Places of the episodes that are ready to join the forest: those before any blank one.

    A live source's blanks are never filled, so they join as they are.
    """
    episodes = run.memory.view(min(run.until, run.memory.mark("notes").through))["episodes"]
    waiting = episodes.blank.any() and not run.source.live
    ready = int(episodes.blank.argmax()) if waiting else len(episodes)
    mark = run.memory.mark("forest")
    return range(mark.state.get("leaves") or int((episodes.known_at <= mark.through).sum()), ready)


def grow_forest(run: WatchRun) -> None:
    places = unmerged(run)  # Before the view, which must hold them all while the notes go on.
    view = run.memory.view(run.memory.mark("notes").through)
    mark = run.memory.mark("forest")  # It has no state after a folder's clock has changed.
    tops = [view.get(name) for name in mark.state.get("roots", [])]
    tops = tops or [*forest.roots(run.memory.view(mark.through))]
    roots = [Entry(top, forest.vector_of(view, top)) for top in tops if top]
    with Batcher(run, "forest") as batcher:
        for place in places:
            leaf = view["episodes"][place]
            roots.append(Entry(leaf, forest.vector_of(view, leaf)))
            parents = []
            if len(roots) > forest.MOST_ROOTS:
                nodes, vectors = zip(*roots, strict=True)
                at = forest.best_pair(nodes, vectors)
                # The newest leaf decided which pair merges, so the merge is known with it.
                parents = run.embedded([_parent(run, nodes[at], nodes[at + 1], leaf.known_at)])
                roots[at : at + 2] = parents
            state = {"roots": [root.record.id for root in roots], "leaves": place + 1}
            batcher.add(parents, Watermark(through=leaf.known_at, state=state))


def _parent(run: WatchRun, first: Record, second: Record, known_at: float) -> Record:
    level = max(forest.level(first), forest.level(second)) + 1
    half = 3 * run.config.summary_words
    return Record(
        id=record_id("pins", first.start, f"level-{level}"),
        layer="pins",
        start=first.start,
        end=second.end,
        known_at=known_at,
        text=_retold(run, first, second)
        or f"{shorten(first.text, half)} {shorten(second.text, half)}".strip()
        or "Not described.",
        children=[first.id, second.id],
        data={"level": level, "keyframes": forest.merged_keyframes(first, second)},
    )


def _retold(run: WatchRun, first: Record, second: Record) -> str:
    """Empty if the call fails: the children's own words then stand in, and the forest grows on."""
    if not (first.text and second.text):  # The model would invent the missing half.
        return ""
    words = run.config.summary_words
    together = f"{first.text} {second.text}"
    if run.config.windows and len(together.split()) <= words:  # Nothing to condense.
        return together
    request = [user(render("merge", first=first.text, second=second.text, words=words))]
    try:
        text = run.models.chat.text(request, max_tokens=int(words * TOKENS_A_WORD), background=True)
    except ModelUnavailableError:
        raise
    except ModelError:
        return ""
    return text
