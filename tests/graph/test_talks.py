import pytest

from backglance.memory.reader import MemoryReader
from backglance.models.ocr import Line
from backglance.tools.search_memory import search_memory
from support.fakes import COLOURS, Judge, Reader, colours_in
from support.stories import cycle, library, replying, requests_of, sentences, story, view_of
from support.talks import write_subtitles

BEES = [f"Bees carry pollen to the hive in season {n}." for n in range(12)]
BREAD = [f"Bread dough needs yeast and salt for loaf {n}." for n in range(12)]
BREAD[6] = "The oven must reach 230 degrees."


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    path = story(tmp_path_factory.mktemp("talk") / "talk.mp4", cycle(20))
    write_subtitles(path, BEES + BREAD)
    return path


@pytest.fixture
def video(talk):
    return library(profile="small", home=talk.parent / "home").open(talk)


def test_a_range_is_quoted_whole(video):
    answer = video.ask("What is said between 0:10 and 0:39?")
    assert [line for line in BEES if line in answer.text] == BEES[2:8]


def test_a_passage_answers_but_never_from_the_future(video):
    answer = video.ask("what must the oven reach?")
    assert answer.status == "answered" and BREAD[6] in answer.text
    assert answer.citations[0].start == 90
    early = video.ask("what must the oven reach?", at=80)
    assert early.status == "unsure" and "230" not in early.text


def test_a_passage_on_the_subject_is_firm_only_if_the_judge_finds_the_answer(video, monkeypatch):
    question = "what must the oven reach by noon on a cold Sunday?"
    for odds, status in [(8.0, "answered"), (-8.0, "unsure")]:
        monkeypatch.setattr(Judge, "odds", lambda *_, odds=odds: odds)
        answer = video.ask(question, quick=True)
        assert answer.status == status and BREAD[6] in answer.text


def test_text_that_is_no_slide_answers_but_not_for_what_is_on_screen(tmp_path, monkeypatch):
    def skim(self, image, before=None, moved=None):
        return [Line("Bakery opens at nine", (0, 0, 0.5, 0.1), 1)] * ("red" in colours_in(image))

    monkeypatch.setattr(Reader, "skim", skim)
    monkeypatch.setattr("backglance.watch.glance.screen._is_page", lambda *_: False)
    video = library(profile="small").open(story(tmp_path / "a.mp4", ["red", "", "blue", ""]))
    for question in ["what opens at nine?", "when is the bakery sign shown?"]:
        answer = video.ask(question, quick=True)
        assert (answer.status, answer.citations[0].kind) == ("answered", "screen_text"), question
    answer = video.ask("In the bakery clip, when is the blue square on screen?", quick=True)
    assert answer.citations[0].kind == "frame"


def test_the_search_tool_gives_passages_within_its_range(video):
    video.watch(quick=True)
    reader = MemoryReader(
        video.source, view_of(video), video._watched.setup.models, ("observations", "speech")
    )
    (passage,) = search_memory(reader, "oven degrees", start=86, end=99)[1].evidence
    assert passage.text == " ".join(BREAD[5:8])


def test_where_he_says_it_is_a_time(video):
    answer = video.ask("where does he mention the oven?")
    assert [cited.start for cited in answer.citations] == [90]


@pytest.mark.parametrize(
    "question",
    [
        "when does he move on to the oven?",
        "skip to the part about ovens",
    ],
)
def test_a_speaker_says_what_they_turn_to(video, question):
    answer = video.ask(question, quick=True)
    assert (answer.status, answer.citations[0].start) == ("answered", 90)


def test_a_subject_is_reached_after_it_is_announced(tmp_path):
    path = story(tmp_path / "a.mp4", cycle(3))
    write_subtitles(path, ["Today is about hives.", "Bees come first.", "Hives are wooden."])
    video = library(profile="small").open(path)
    for verb, starts in [("explain", [10, 0]), ("mention", [0, 10])]:
        answer = video.ask(f"when does he {verb} hives?", quick=True)
        assert [one.start for one in answer.citations] == starts


def test_words_that_only_name_a_deed_do_not_time_it(tmp_path):
    path = story(tmp_path / "talk.mp4", cycle(20))
    write_subtitles(path, [*BEES, *BREAD[:-1], "Next time we will start on wasps."])
    video = library(profile="small").open(path)
    for question in ["when does he get the yeast?", "when does he move on to wasps?"]:
        assert video.ask(question, quick=True).status == "unsure", question


def test_a_word_for_the_kind_of_answer_need_not_be_heard(video, monkeypatch):
    monkeypatch.setattr(Judge, "odds", lambda *_: -8.0)
    assert video.ask("what does she say her workplace is?", quick=True).status == "unsure"


def test_a_follow_up_asks_when_that_was_said(video):
    video.ask("what must the oven reach?", thread="oven", quick=True)
    answer = video.ask("when is that mentioned?", thread="oven", quick=True)
    assert (answer.status, [one.start for one in answer.citations]) == ("answered", [90])


def test_the_end_of_a_talk_is_summed_up_or_quoted_alone(video):
    for question in ["sum up the last 14 seconds", "what does he say at the very end?"]:
        answer = video.ask(question, quick=True)
        assert [line for line in BEES + BREAD if line in answer.text] == BREAD[-3:], question


def test_a_summary_keeps_to_its_side_of_the_event_that_it_names(video):
    after = video.ask("what happened after the oven?", quick=True)
    assert [line for line in BEES + BREAD if line in after.text] == BREAD[7:]
    assert video.ask("what happened after the car left?", quick=True).status != "answered"


def test_a_summary_of_one_part_is_not_that_of_the_whole(video):
    part = video.ask("sum up the part about the oven", quick=True)
    assert [line for line in BEES + BREAD if line in part.text] == BREAD[6:8]
    for asked in "sum up the part about brewing", "summarize the steps she gives for the dough":
        assert video.ask(asked, quick=True).status == "unsure"


@pytest.mark.parametrize(
    ("asked", "lines"),
    [
        ("from 1:46 to the end", BREAD[-3:]),
        ("from 1:46 onwards", BREAD[-3:]),
        ("between the start of the video and 0:09", BEES[:2]),
    ],
)
def test_a_range_may_run_to_either_end(video, asked, lines):
    answer = video.ask(f"What is said {asked}?", quick=True)
    assert [line for line in BEES + BREAD if line in answer.text] == lines


def test_a_number_in_the_question_casts_no_doubt_on_a_quote(video, monkeypatch):
    monkeypatch.setattr(Judge, "odds", lambda *_: 8.0)
    answer = video.ask("does the oven reach 230 degrees?", quick=True)
    assert answer.status == "answered" and BREAD[6] in answer.text


def test_no_picture_is_read_for_a_fact_that_a_talk_lacks(video):
    answer = video.ask("who repaired the oven?", quick=True)
    assert (answer.status, answer.usage.model_calls) == ("unsure", 0)


def test_narration_does_not_count_what_is_in_view(tmp_path):
    path = story(tmp_path / "a.mp4", cycle(2))
    write_subtitles(path, ["Last year there were 5 people."])
    answer = library(profile="small").open(path).ask("how many people are there?", quick=True)
    assert "Last year" not in answer.text


def test_chapters_follow_the_topic_and_quote(video):
    bees, bread = video.recap()
    assert (bees.start, bees.end, bread.start, bread.end) == (0, 60, 60, 120)
    assert "Bees" in bees.title and "Bread" in bread.title
    assert all(event.text.strip("“”") in BREAD for event in bread.events)


def test_a_capable_model_writes_the_notes_and_code_times_them(talk):
    notes = {
        "title": "In brief",
        "notes": [{"line": 3, "text": "Mine."}, {"line": 99, "text": "End."}],
    }
    video = library(replying(TalkNotes=notes)).open(talk)
    assert video.recap(quick=True)[0].title != "In brief" and not requests_of(video)
    last = video.recap()[-1]
    assert [(e.start, e.text) for e in last.events] == [
        (60, "In brief"),
        (70, "Mine."),
        (115, "End."),
    ]
    assert any(f'7. "{BREAD[6]}"' in request.text for request in requests_of(video, "TalkNotes"))


def test_words_can_be_asked_about_before_any_picture(tmp_path):
    path = story(tmp_path / "film.mp4", cycle(7), sound=sentences(42, (13, 15)))
    video = library(profile="small").open(path)
    answer = video.ask("what is said between 0:10 and 0:20?", wait=False)
    assert answer.status == "answered" and "tone3" in answer.text
    assert any("not got this far in the pictures" in note for note in answer.notes)
    assert video.search("tone3", wait=False)[0].start == 13
    assert not len(view_of(video)["frames"])
    assert video.ask("is there a red square?", wait=False).status != "not_found"
    assert [shot.start for shot in video.shots()] == [0]


def test_speech_does_not_stand_in_for_pictures_not_yet_seen(talk):
    video = library(replying(text="12"), profile="small").open(talk)
    for question in [
        "What colour is the presenter's shirt?",
        "How many people came in?",
        "What does the first bullet say?",
    ]:
        answer = video.ask(question, wait=False)
        assert (answer.status, answer.citations) == ("unsure", [])
        assert "not seen the pictures" in answer.text
    answer = video.ask("what must the oven reach?", wait=False)
    assert answer.status == "answered" and BREAD[6] in answer.text


DECK = [
    ("Requirements", "Sunny corner", "Two hives", "Veil"),
    ("Colony life", "Queens lay eggs", "Workers forage"),
    ("Colony year", "Drones leave", "Swarms form"),
    ("Harvest", "Take capped frames", "Spin them"),
]


@pytest.fixture
def deck(tmp_path_factory, monkeypatch):
    def skim(self, image, before=None, moved=None):
        title, *points = DECK[list(COLOURS).index(*colours_in(image))]
        rows = [
            Line(text, (0.1, 0.3 + n / 10, 0.9, 0.35 + n / 10), 1) for n, text in enumerate(points)
        ]
        return [Line(title, (0, 0, 0.5, 0.1), 1), *rows]

    monkeypatch.setattr(Reader, "skim", skim)
    monkeypatch.setattr("backglance.watch.glance.screen._is_page", lambda *_: True)
    path = story(tmp_path_factory.mktemp("deck") / "deck.mp4", cycle(4))
    write_subtitles(path, BEES[:4])
    return library(profile="small").open(path)


def test_an_ordinal_picks_the_slide_or_the_point_that_it_stands_before(deck):
    every = [point for slide in DECK for point in slide[1:]]
    for question, status, points in [
        ("What is the first point on the Harvest slide?", "answered", ["Take capped frames"]),
        ("What is the last bullet on the Requirements slide?", "answered", ["Veil"]),
        ("On the Harvest slide, what is the second point?", "answered", ["Spin them"]),
        ("What is the second bullet on the first slide?", "answered", ["Two hives"]),
        ("What is point 1 on slide two?", "answered", ["Queens lay eggs"]),
        ("What does slide 3 say?", "answered", DECK[2][1:]),
        ("What does the second to last slide say?", "answered", DECK[2][1:]),
        ("What does the slide at the end say?", "answered", DECK[3][1:]),
        ("What is the first point on the colony slide?", "unsure", DECK[1][1:] + DECK[2][1:]),
        ("What is the first point on the budget slide?", "unsure", []),
        ("What is the fifth point on the Harvest slide?", "not_found", DECK[3][1:]),
    ]:
        answer = deck.ask(question, quick=True)
        quoted = [point for point in every if point in answer.text]
        assert (answer.status, quoted) == (status, list(points)), question
    for slide in ["the seventh slide", "the twenty-first slide", "slide 0"]:
        answer = deck.ask(f"What does {slide} say?", quick=True)
        assert answer.status == "not_found" and "4 slides" in answer.text


def test_a_slide_may_be_in_what_is_not_yet_watched(deck):
    deck.watch(11, quick=True)
    for slide in ["slide 4", "the last slide"]:
        assert deck.ask(f"What does {slide} say?", wait=False).status == "unsure"


def test_a_speaker_is_quoted_and_nobody_else(tmp_path):
    path = story(tmp_path / "meeting.mp4", cycle(3))
    lines = ["<v Chair>The treasurer has the budget.", "<v Treasurer>We are under budget."]
    write_subtitles(path, [*lines, "<v Treasurer>The roof can wait."])
    video = library(profile="small").open(path)
    for question, starts in [
        ("What did the treasurer say?", [5, 10]),
        ("What did the treasurer say about the budget?", [5]),
    ]:
        answer = video.ask(question, quick=True)
        assert (answer.status, [one.start for one in answer.citations]) == ("answered", starts)


def test_a_page_is_seldom_read_while_only_its_presenter_moves(tmp_path, monkeypatch):
    read = []

    def skim(self, image, before=None, moved=None):
        read.append(colours_in(image))
        return [Line(" ".join(read[-1]), (0.3, 0, 0.9, 0.1), 1)]

    monkeypatch.setattr(Reader, "skim", skim)
    monkeypatch.setattr("backglance.watch.glance.screen._is_page", lambda *_: True)
    video = library(profile="small").open(story(tmp_path / "a.mp4", ["red", "red yellow"], each=28))
    video.watch(quick=True)
    assert read.count(["red"]) <= 14
    assert view_of(video)["screen_text"].start.tolist() == [0, 28]
