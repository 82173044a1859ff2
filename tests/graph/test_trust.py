"""A small model's answer is firm only with support, and a search returns only what matches."""

import uuid

import pytest

from backglance.tools.kit import toolkit
from support.fakes import colours_in
from support.stories import library, replying, requests_of, story

STORY = ["", "red", "", "red blue", "", "green", ""]  # Four seconds each.


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return story(tmp_path_factory.mktemp("trust") / "trust.mp4", STORY, each=4)


@pytest.fixture
def video(path):
    return library(profile="small", home=path.parent / "home").watch(path)


def saying(path, verdict=None, words=None):
    """Under a model with one reply to every yes or no, and one to everything else."""
    reply = replying(text=lambda request: verdict if request.body.get("logprobs") else words)
    return library(reply, "small").open(path)


def test_a_yes_needs_the_pixels_as_well_as_the_model(video, path):
    assert video.ask("is there a green square?").text.startswith("Yes")
    assert video.ask("is there a yellow box?").status == "not_found"
    answer = saying(path, "Yes").ask("is there a yellow box?", quick=True)
    assert answer.status == "unsure" and "larger model" in answer.notes[-1]


def test_a_no_never_contradicts_the_detector(path):
    assert saying(path, "No").ask("is there a green square?", quick=True).status == "unsure"


def test_a_colour_is_firm_only_if_the_embedder_chooses_it_too(path):
    question = "what colour is the square at 0:22?"
    right, wrong = (
        saying(path, "Yes", word).ask(question, quick=True) for word in ("Green", "Purple")
    )
    assert (right.status, right.text[:5]) == ("answered", "Green")
    assert wrong.status == "unsure" and wrong.text.startswith("I am not sure") and wrong.citations


def test_what_the_model_describes_is_a_guess_from_one_picture(path):
    video = saying(path, "Yes", "A red square")
    answer = video.ask("what is the shape next to the blue square?", quick=True)
    assert answer.status == "unsure" and "A red square, as seen at 0:1" in answer.text
    assert sum("short answer" in request.text for request in requests_of(video)) == 1


def test_a_time_needs_the_model_as_well_as_the_embedder(video, path):
    question = "when does the green square jump?"
    assert video.ask(question).status == "answered"
    assert saying(path, "No").ask(question, quick=True).status == "unsure"


@pytest.mark.parametrize("question", ["when is there no green square?", "is there any music?"])
def test_what_no_picture_can_answer_costs_no_model_call(video, question):
    answer = video.ask(question)
    assert (answer.status, answer.usage.model_calls) == ("unsure", 0) and answer.citations


def test_a_pronoun_does_not_bring_an_absent_thing_into_being(video):
    thread = uuid.uuid4().hex
    assert video.ask("When does the yellow box arrive?", thread=thread).status == "not_found"
    assert video.ask("What shape is it?", thread=thread).status == "not_found"


def test_a_follow_up_may_name_only_what_changes(video):
    thread = uuid.uuid4().hex
    video.ask("when does the blue square appear?", thread=thread)
    assert video.ask("and the green square?", thread=thread).citations[0].start == 20


def test_each_part_of_a_question_is_answered(video):
    answer = video.ask("When does the green square appear and is there a yellow box?")
    first, second = answer.text.splitlines()
    assert "from 0:20 to 0:24" in first and second.startswith("No.")
    assert answer.status == "answered"


def test_what_cannot_be_read_is_searched_for_and_says_so(video):
    answer = video.ask("qzxwv")
    assert answer.status == "unsure" and "did not understand" in answer.text


def test_an_invented_caption_reaches_nothing(path):
    video = saying(path, words="A red square is chased by a yellow dog.")
    chapters = video.recap()
    told = [chapter.title for chapter in chapters]
    told += [event.text for chapter in chapters for event in chapter.events]
    told += [video.ask("what happened?").text, *(hit.text for hit in video.search("red square"))]
    assert "red square" in told[0] and not any("dog" in text or "chased" in text for text in told)
    assert video.search("yellow dog") == []


def test_a_search_lists_each_appearance_once(video):
    assert sorted(hit.start // 4 for hit in video.search("a red square")) == [1, 3]


@pytest.mark.parametrize("lacking", [" without a blue one", ", no blue", " and not blue or green"])
def test_a_search_honours_without(video, lacking):
    (hit,) = video.search(f"a red square{lacking}")
    assert colours_in(video.frame(hit)) == ["red"]


@pytest.mark.parametrize("text", ["a yellow square", "qzxwv kjhgf"])
def test_a_search_for_what_is_absent_is_empty(video, text):
    assert video.search(text) == []


@pytest.mark.parametrize(
    ("question", "status"),
    [
        ("is there a green square or a yellow box?", "answered"),
        ("is there a red square without a yellow box?", "unsure"),
        ("is the yellow box missing?", "unsure"),
        ("are there three green squares?", "unsure"),
        ("is there a green square at the end?", "not_found"),
        ("does the green square jump?", "answered"),
        ("does the green square jump or slide?", "unsure"),
        ("did anyone open a yellow box?", "not_found"),
        ("did he open a yellow box?", "unsure"),
        ("what shape is her yellow box?", "unsure"),
        ("how long is the green square there?", "unsure"),
        ("did it?", "unsure"),
        ("did anything move?", "answered"),
        ("is there a green square and is there a red square after 1:00?", "unsure"),
    ],
)
def test_finding_a_thing_or_not_settles_only_some_questions(video, question, status):
    assert video.ask(question).status == status


def test_a_short_follow_up_keeps_the_range_or_changes_only_that(video):
    thread = uuid.uuid4().hex
    assert video.ask("is there a red square before 0:10?", thread=thread).status == "answered"
    assert video.ask("and a green square?", thread=thread).status == "not_found"
    assert video.ask("and after 0:18?", thread=thread).status == "answered"
    assert "square" not in video.ask("is it dark?", thread=thread).contract.question


def test_notes_that_cannot_be_checked_are_marked(path):
    video = library(profile="small", method="oasis").watch(path)
    assert video.search("red square")[0].text.startswith("Unchecked guess")
    assert video.recap()[0].title.startswith("Unchecked guess")


def test_a_trace_gives_no_percentage_where_the_model_gave_only_a_word(path):
    trace = saying(path, "Yes").ask("when does the green square appear?", quick=True).trace
    looks = [step.result for step in trace if step.node == "investigate"]
    assert any("yes" in look for look in looks) and "100%" not in str(looks)


@pytest.mark.parametrize(
    ("question", "status"),
    [
        ("what colour is the ladder?", "not_found"),
        ("what is the dog carrying?", "not_found"),
        ("what is the pattern?", "unsure"),
    ],
)
def test_a_what_question_denies_only_what_it_takes_for_granted(path, question, status):
    assert saying(path, "No", "Stripes").ask(question, quick=True).status == status


def test_the_model_is_not_asked_about_alarms_that_its_yes_could_not_raise(video, path):
    agreeing = saying(path, "Yes")
    assert agreeing.ask("did anything unusual happen?", quick=True).status == "unsure"
    assert not [request for request in requests_of(agreeing) if "Is there any" in request.text]


def test_memory_is_searched_through_a_reader_of_the_glance_alone(video):
    (search,) = toolkit(video.reader(), ["search_memory"])
    _, found = search.func(query="green square")
    assert 20 <= found.evidence[0].start < 24
