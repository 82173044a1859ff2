from backglance.watch.alerts.screening import Candidate
from backglance.watch.alerts.trigger import SMALL, Trigger

CLEAR, WEAK, NOTHING = -3.0, -10.0, -20.0


def fired(seconds):
    """The times of the alerts, for a (fit, the model's belief) each second."""
    trigger = Trigger("a van is at the gate", SMALL)
    cues = [(Candidate(time, time, fit), belief) for time, (fit, belief) in enumerate(seconds)]
    return [cue.time for cue, belief in cues if trigger.wants(cue) and trigger.fires(cue, belief)]


def test_an_occurrence_outlasts_a_dip_in_the_embedders_score():
    assert fired([(CLEAR, 0.9)] + [(WEAK, 0.9)] * 30 + [(CLEAR, 0.9)]) == [0]


def test_an_occurrence_ends_when_the_model_or_a_bare_picture_says_so():
    for absence in (WEAK, 0.1), (NOTHING, 0.9):
        assert fired([(CLEAR, 0.9)] + [absence] * 5 + [(CLEAR, 0.9)]) == [0, 6]


def test_an_occurrence_that_fades_into_a_still_picture_ends():
    trigger = Trigger("a van is at the gate", SMALL)
    leaving, gone, still = (
        Candidate(1, 1, -6.0),
        Candidate(2, 2, -7.0),
        Candidate(7, 7, -7.0, still=True),
    )
    story = [(Candidate(0, 0, CLEAR), 0.9), (leaving, 0.6), (gone, 0.1), (still, 0.1)]
    story += [(Candidate(600, 600, CLEAR), 0.9)]
    times = [cue.time for cue, belief in story if trigger.wants(cue) and trigger.fires(cue, belief)]
    assert times == [0, 600]


def test_a_weak_fit_starts_nothing():
    assert fired([(WEAK, 0.9)] * 30) == []
