import pytest

from backglance.graph.amounts import span_in
from backglance.graph.choices import letter, match, quoted_share
from backglance.graph.small.planner import understand
from backglance.memory.records import Span
from support.fakes import fake_models
from support.questions import named_in

MODELS = fake_models()


def draft(question):
    named, rest = named_in(question)
    return understand(MODELS, rest, named and named.span)


@pytest.mark.parametrize(
    ("question", "kind"),
    [
        ("when did the postman come", "when"),
        ("How long is the door open?", "when"),
        ("how many times did the bell ring", "times"),
        ("how many chairs are there", "count"),
        ("which came first, the van or the bike", "order"),
        ("did she leave before the rain?", "order"),
        ("what did the teacher say about exams", "said"),
        ("how many days does he say it takes", "said"),
        ("what does the sign by the gate say", "written"),
        ("whats the number on the bus", "written"),
        ("which way did the fox go", "direction"),
        ("is there a ladder", "exists"),
        ("what color is the label", "look"),
        ("summarize the video", "summary"),
        ("what happened?", "summary"),
        ("What is in this video?", "summary"),
        ("what is this game called", "look"),
        ("which way does the wheel turn, according to the narrator?", "said"),
        ("skip to what happens after the break", "when"),
        ("can you give me a summary please", "summary"),
        ("could you tell me how many chairs there are", "count"),
        ("Watch closely.\nWhen did it rain?\nAnswer now.", "when"),
        ("门口的人穿什么", "look"),
        ("How many speakers are on the stage?", "count"),
        ("Who holds the heart balloon?", "look"),
        ("Do you know who took the parcel?", "look"),
        ("Can you see what colour the first car is?", "look"),
        ("Did a car arrive or not?", "exists"),
        ("Was sagt die Frau über den Preis?", "said"),
    ],
)
def test_the_kind_follows_from_the_grammar(question, kind):
    assert draft(question).kind == kind


@pytest.mark.parametrize(
    ("question", "span"),
    [
        ("who is there at 12:30", (748, 752)),
        ("who is there at 0:01", (0, 3)),
        ("what happened between 1:00 and 2:30?", (60, 150)),
        ("what happened from 10 to 20 seconds", (10, 20)),
        ("who came in the last two minutes", (780, 900)),
        ("who came in the last minute", (840, 900)),
        ("what was shown in the first 30s", (0, 30)),
        ("who rang 5 minutes ago", (540, 660)),
        ("did anyone come after 10:00", (600, 900)),
        ("who is there at 1 min 30 sec", (88, 92)),
        ("who is there 90 seconds in?", (88, 92)),
        ("what happened from 0:30 to 0:10", (10, 30)),
        ("is the cup at 0:05 the same as at 0:27", (3, 29)),
        ("who came after 1:00 but before 2:00", (60, 120)),
        ("how many cars in the first half?", (0, 450)),
        ("who came in the last third of the video", (600, 900)),
        ("who scored in the second half of the match", (None, None)),
        ("is the 3 on the door red", (None, None)),
    ],
)
def test_code_resolves_times(question, span):
    contract = draft(question)
    assert (contract.start, contract.end) == span


@pytest.mark.parametrize(
    ("question", "subject"),
    [
        ("what colour is the old man's umbrella?", "umbrella"),
        ("where is the white van parked", "white van"),
        ("how many cars drive through", "cars"),
        ("How many times does a green square appear?", "green square"),
        ("did anyone ride a camel", "camel"),
        ("how many times does someone come in", "person"),
        ("what is on the screen now", ""),
        ("does the white van drive away", "white van"),
        ("how many people are on the grass", "people"),
        ("are there cars parked out front", "cars"),
        ("where does he put them", ""),
    ],
)
def test_the_subject_is_the_thing_that_may_be_missing(question, subject):
    assert draft(question).subject == subject


def test_setting_anchor_and_ordinal_are_parted_from_the_target():
    contract = draft("In the kitchen, what did he pick up after he sat down?")
    assert (contract.setting, contract.target) == ("the kitchen", "he pick up")
    assert (contract.relation, contract.anchor) == ("after", "he sat down")
    assert draft("what is on the shelf in the garage clip").setting == "garage clip"
    assert draft("what is on the shelf in this video").setting == ""
    assert draft("when did the dog bark the second time").ordinal == 2
    assert draft("when did anyone go to the second floor").ordinal == 0


@pytest.mark.parametrize(
    ("question", "scope"),
    [
        ("what is she doing", "now"),
        ("who is there now", "now"),
        ("how many came up to now", "past"),
        ("tell me when it rains", "future"),
        ("Tell me when the van arrived", "past"),
    ],
)
def test_scope(question, scope):
    assert draft(question).scope == scope


def test_an_option_may_name_a_span_in_either_form():
    assert span_in("1:05 to 1:10") == span_in("65-70 s") == Span(65, 70)
    assert span_in("a red van") is None


def test_only_the_words_that_set_options_apart_count_as_quoted():
    options = ["About 15 pounds", "About forty pounds"]
    assert quoted_share(options, "press with about 40 pounds").tolist() == [0, 1]


@pytest.mark.parametrize(
    ("text", "status", "count", "options", "wanted"),
    [
        ("From right to left.", "answered", None, ["Left to right", "Right to left"], "B"),
        ("I count 3, at 0:01, 0:05 and 0:09.", "answered", 3, ["one", "five", "three"], "C"),
        ("At 1:04 to 1:09.", "answered", None, ["0:10 to 0:15", "1:05 to 1:10"], "B"),
        ("The van. In order: the van, then the bike.", "answered", None, ["A bike", "A van"], "B"),
        ("I found no cat.", "not_found", None, ["A black cat", "Cannot be determined"], "B"),
    ],
)
def test_an_open_answer_is_matched_to_its_option(text, status, count, options, wanted):
    assert letter(match(fake_models(), text, status, count, options)) == wanted
