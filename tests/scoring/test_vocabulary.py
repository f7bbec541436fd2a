"""A user's vocabulary, as people type and save it."""

import pytest

from opencity import OpenCityError
from opencity.scoring.vocabulary import MOST_WORDS, Thing, read_vocabulary, vocabulary

LINE = "building > carport = car shelter"
CARPORT = Thing(("building", "carport"), ("carport", "car shelter"))


@pytest.fixture
def added(tmp_path):
    """Return the function that gives the things which a file of this text adds or changes."""

    def added(text, encoding="utf-8"):
        path = tmp_path / "words.txt"
        path.write_bytes(text.encode(encoding))
        built_in = set(vocabulary())
        return [thing for thing in vocabulary(read_vocabulary(path)) if thing not in built_in]

    return added


def test_each_built_in_thing_has_its_parent_and_words_of_its_own():
    things = vocabulary()
    assert {thing.path[:-1] for thing in things} <= {(), *(thing.path for thing in things)}
    words = [word for thing in things for word in thing.words]
    assert len(words) == len(set(words))


@pytest.mark.parametrize(
    "text",
    [
        LINE,
        f"\ufeff{LINE}\r\n\r\n",
        f"# Ours\r{LINE}  # from the survey\r",
        f"  {LINE}\t\t\n{LINE}\n\x1a",
        "Building>CARPORT=Car\xa0 shelter\u200b",
        "building -> carport = car shelter",
        "building → carport = car shelter",
        "building ＞ carport ＝ car shelter",
        "roof > carport\ncarport = car shelter",
    ],
)
def test_every_spelling_gives_the_same_thing(text, added):
    assert added(text) == [CARPORT]


def test_letters_are_composed_and_otherwise_kept(added):
    assert added("Straßencafe\u0301\nStraßencafé") == [Thing(("straßencafé",), ("straßencafé",))]


def test_a_parent_needs_no_parents_of_its_own_and_a_new_one_is_added(added):
    birch, quarry, pit = added("tree > [species] birch\nquarry > clay pit")
    assert birch == Thing(("vegetation", "tree", "birch"), ("birch",), "species")
    assert pit.is_within(quarry)
    assert not quarry.is_within(pit)


@pytest.mark.parametrize(
    "line",
    [
        "building >",
        "carport = ",
        "building,carport",
        "building;carport",
        "building\tcarport",
        "carport < building",
        '"carport"',
        "- carport",
        "1. carport",
        "    carport",
        "[use carport",
        "carport [use]",
        "carport " * 20,
        " > ".join("abcdefghijk"),
    ],
)
def test_a_line_that_would_be_misread_is_refused_by_its_number(line, added):
    with pytest.raises(OpenCityError, match=r"words\.txt: line 3\b.*one thing per line"):
        added(f"building\n\n{line}")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused(encoding, added):
    with pytest.raises(OpenCityError, match="UTF-8"):
        added("café terrace", encoding)


@pytest.mark.parametrize("text", ["", "# Ours\n\n"])
def test_an_empty_file_is_refused(text, added):
    with pytest.raises(OpenCityError, match="names no thing"):
        added(text)


def test_a_whole_dictionary_is_refused(added):
    with pytest.raises(OpenCityError, match=f"over {MOST_WORDS:,} words"):
        added("\n".join(f"word {number}" for number in range(100_000)))
