"""A model whose replies are as long as a large one's, and what its prompts would cost."""

from support.fakes import describe

SENTENCE = "A woman in a long red coat carries two paper bags across the wet car park to a van."
NAMES = [f"{colour} van by the gate" for colour in ("red", "white", "dark blue", "grey", "black")]


def wordy(request):
    claims = [{"subject": name, "property": "state", "value": "parked"} for name in NAMES[:3]]
    summary = " ".join([SENTENCE] * 6)
    if request.schema in ("Observation", "WindowObservation"):
        actions = [f"{name} reverses slowly and stops beside the wall" for name in NAMES]
        return {
            "scene": SENTENCE,
            "actors": NAMES,
            "objects": NAMES,
            "actions": actions,
            "events": [{"frame": n, "action": action} for n, action in enumerate(actions, 1)],
            "claims": claims,
            "delta": SENTENCE,
        }
    if request.schema == "EpisodeSummary":
        return {"summary": summary, "change": SENTENCE, "claims": claims}
    if request.schema is None and not request.tools:
        return SENTENCE if request.images else summary
    return describe(request)


def prompt_tokens(request):
    """As Qwen3-VL counts: a token for 32 by 32 pixels and two markers, or for 3.6 characters."""
    images = sum(round(i.shape[0] / 32) * round(i.shape[1] / 32) + 2 for i in request.images)
    return images + len(request.text) / 3.6
