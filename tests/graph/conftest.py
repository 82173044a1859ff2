import pytest

from support.stories import cycle, library, sentences, story


@pytest.fixture(scope="session")
def film(tmp_path_factory):
    """Red, green, blue, yellow, red, green and blue, six seconds each; a sentence at 13 s."""
    path = tmp_path_factory.mktemp("film") / "film.mp4"
    return story(path, cycle(7), sound=sentences(42, (13, 15)))


@pytest.fixture
def watched(film):
    """The film under a model's replies. Tests share its memory, so they must not change notes."""

    def open_(*arguments, **settings):
        video = library(*arguments, home=film.parent / "home", **settings).watch(film)
        video._library.models.chat.model.requests.clear()
        return video

    return open_
