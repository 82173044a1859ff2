"""Growing the event forest. It trails the notes as a track of its own, so it holds up nothing."""

from backglance.memory import forest
from backglance.memory.records import Entry, Mark, Record, record_id
from backglance.memory.words import shorten
from backglance.models.chat import user
from backglance.prompts import render
from backglance.prompts.times import without_times
from backglance.watch.job import Batcher, Job
from backglance.watch.summaries import TOKENS_A_WORD


def unmerged(job: Job) -> range:
    """Places of the episodes that are ready to join the forest: those before any blank one."""
    episodes = job.memory.view(min(job.until, job.memory.mark("notes").through))["episodes"]
    ready = int(episodes.blank.argmax()) if episodes.blank.any() else len(episodes)
    return range(job.memory.mark("forest").state.get("leaves", 0), ready)


def grow_forest(job: Job) -> None:
    view = job.memory.view(job.memory.mark("notes").through)
    tops = [view.get(name) for name in job.memory.mark("forest").state.get("roots", [])]
    roots = [Entry(top, forest.vector_of(view, top)) for top in tops if top]
    with Batcher(job, "forest") as batcher:
        for place in unmerged(job):
            leaf = view["episodes"][place]
            roots.append(Entry(leaf, forest.vector_of(view, leaf)))
            parents = []
            if len(roots) > forest.MOST_ROOTS:
                parents = job.embedded([_merge(job, roots, place)])
                first = [root.record.id for root in roots].index(parents[0].record.children[0])
                roots[first : first + 2] = parents
            state = {"roots": [root.record.id for root in roots], "leaves": place + 1}
            batcher.add(parents, Mark(through=leaf.known_at, state=state))


def _merge(job: Job, roots: list[Entry], order: int) -> Record:
    nodes = [root.record for root in roots]
    at = forest.best_pair(nodes, [root.vector for root in roots])
    first, second = nodes[at : at + 2]
    words = job.recipe.summary_words
    prompt = render("merge", first=first.text, second=second.text, words=words)
    tokens = int(words * TOKENS_A_WORD)
    text = job.models.chat.text([user(prompt)], max_tokens=tokens, background=True)
    level = max(forest.level(first), forest.level(second)) + 1
    name = record_id("pins", first.start, f"level-{level}")
    return Record(
        id=name,
        layer="pins",
        start=first.start,
        end=second.end,
        known_at=nodes[-1].known_at,  # The newest leaf decided which pair merges.
        text=without_times(text) or shorten(f"{first.text} {second.text}", 6 * words),
        children=[first.id, second.id],
        data={
            "level": level,
            "order": order,
            "keyframes": forest.merged_keyframes(first, second),
            "roots": [*(n.id for n in nodes[:at]), name, *(n.id for n in nodes[at + 2 :])],
        },
    )
