"""How classes and conditions are read from what users type."""

import itertools
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opencity import OpenCityError
from opencity.options.palettes import NAMED
from opencity.scoring.classes import Legend
from opencity.scoring.conditions import Conditions, split_conditions


def test_a_class_may_group_things_and_choose_its_colour():
    legend = Legend.of(["Green #2E8B57: tree; grass, hedge;", "red roof", "绿地：树、草"], None, "en")
    assert legend.names == ["Green", "red roof", "绿地"]
    assert legend.members == ["tree", "grass", "hedge", "red roof", "树", "草"]
    assert legend.colours(["#000000", "#111111", "#1d6b3a"]) == ["#2e8b57", NAMED["red"], "#1d6b3a"]


@given(st.lists(st.sampled_from(["#8f8f94", "#1d6b3a", "#a9d37c", None]), min_size=2, max_size=12))
def test_classes_of_one_kind_can_be_told_apart(natural):
    legend = Legend.of([f"thing {letter}" for letter in "abcdefghijkl"[: len(natural)]], None, "en")
    colours = [bytes.fromhex(colour[1:]) for colour in legend.colours(natural)]
    assert min(itertools.starmap(math.dist, itertools.combinations(colours, 2))) >= 45


@pytest.mark.parametrize(
    ("classes", "preset", "message"),
    [
        (None, None, "0 were given.*land-cover"),
        (["tree"], None, "1 were given"),
        (["tree", "road"], "land-cover", "classes were given too"),
        (None, "land use", "'land use' is unknown"),
        (["green:", "road"], None, "lacks its name or its things"),
        ([": tree", "road"], None, "lacks its name or its things"),
        (["green: tree; grass", "wood: trees"], None, "“tree” and “trees” say the same"),
        (["a: tree", "A: road"], None, "say the same"),
        (["open: no trees", "road"], None, "negation"),
    ],
)
def test_classes_that_cannot_be_mapped_are_refused(classes, preset, message):
    with pytest.raises(OpenCityError, match=message):
        Legend.of(classes, preset, "en")


@pytest.mark.parametrize(
    ("phrase", "thing", "limits"),
    [
        ("tree higher than 3 m", "tree", {"min_height": 3}),
        ("Trees that are Taller Than 2,5m", "Trees", {"min_height": 2.5}),
        ("hedge, lower than 10 ft", "hedge", {"max_height": 3.05}),
        (
            "building over 12 metres high and lower than 30 m",
            "building",
            {"min_height": 12, "max_height": 30},
        ),
        ("roof steeper than 30°", "roof", {"min_slope": 30}),
        ("roof under 5 degrees", "roof", {"max_slope": 5}),
        ("boat over 10 m", "boat over 10 m", {}),
        ("roof higher than 30°", "roof higher than 30°", {}),
        ("bridge over water", "bridge over water", {}),
    ],
)
def test_a_condition_is_taken_out_of_its_phrase(phrase, thing, limits):
    assert split_conditions(phrase) == (thing, Conditions(**limits))


@given(*[st.none() | st.integers(0, 900).map(lambda tenths: tenths / 10)] * 4)
def test_the_words_of_conditions_read_back_as_them(a, b, c, d):
    conditions = Conditions(a, b, c, d)
    assert split_conditions(", ".join(["roof", *conditions.words])) == ("roof", conditions)
