"""The questions, and the reading of answers."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opencity import OpenCityError
from opencity.scoring.rating.answers import read_rating
from opencity.scoring.rating.question import RatingQuestion, reference_values


@pytest.mark.parametrize(
    ("answer", "rating"),
    [
        ("0", 0),
        (" 10.\n", 10),
        ("7.5", 7.5),
        ("7,5", 7.5),
        ("**7**", 7),
        ("７。", 7),
        ("Rating: 7/10", 7),
        ("0/10", 0),
        ("10/10", 10),
        ("I would say 7 out of 10.", 7),
        ("On a scale from 0 to 10, it is about 4.", 4),
        ("Greenness (0-10): 3", 3),
        ("6-7", 6.5),
        ("6 (around 600k$)", 6),
        ('```json\n{"rating": 8}\n```', 8),
        ("<think>3 trees, so 2 or 4?</think>\n3", 3),
        ("5\n\nThe area is fairly green.", 5),
        ("Ocena: 4", 4),
    ],
)
def test_a_rating_is_read(answer, rating):
    assert read_rating(answer) == rating


@pytest.mark.parametrize(
    "answer",
    [
        *(
            "",
            "NaN",
            "11",
            "-3",
            "−3",
            "1987",
            "1,500",
            "1e1",
            "$5",
            "5%",
            "5 km",
            "3/5",
            "7/100",
            "2-9",
            "8-3",
        ),
        *("0 to 10", "0-10.", "10:30", "4 or 8", "3, 6, 9", "5.5.5", "<think>maybe 3."),
        "I'm sorry, I can't help with that.",
        "I cannot rate this on a scale from 0 to 10.",
        "Unable to tell, so 0.",
        "There are 3 buildings in the image.",
        "3 meaning around 1739",
        "Error 5",
        "The average building age of the area on the scale from 0 to 10 is around 1739.",
        "The average building age of the area on the scale from 0 to 10: 3, 6, 9.",
        "7" + " " * 5000 + "x" * 5000 + " or 2",
    ],
    ids=lambda answer: answer[:40],
)
def test_anything_else_is_missing(answer):
    assert math.isnan(read_rating(answer))


@pytest.mark.parametrize(
    ("answer", "ratings"),
    [
        ("6, 8, 2", [6, 8, 2]),
        ("6,8,2", [6, 8, 2]),
        ("6 8 2", [6, 8, 2]),
        ("6\n8\n2", [6, 8, 2]),
        ("- Noise level: 6\n- Population density: 8\n- Danger: 2", [6, 8, 2]),
        ("1. **Noise Level**: 6/10\n2. **Population Density**: 8/10\n3. **Dangerousness**: 2/10", [6, 8, 2]),
        ("Danger: 2, noise: 6, density: 8", [6, 8, 2]),
        ("Noise: 6\nPopulation density: 8\nSafety: 9", [6, 8, math.nan]),
        ("Noise: 6\nPopulation density: 8\nDanger: unknown", [6, 8, math.nan]),
        ("Noise: 6\nPopulation density: 8\nI can't judge how dangerous it is.", [math.nan] * 3),
        ("6", [math.nan] * 3),
        ("6, 8", [math.nan] * 3),
    ],
)
def test_three_ratings_in_one_answer(answer, ratings):
    questions = [RatingQuestion.of(None, name) for name in ("noise", "population-density", "crime")]
    assert len({question.prompt for question in questions}) == 1
    np.testing.assert_equal([question.rating(answer) for question in questions], ratings)


@given(st.text() | st.text("0123456789 .,-/()\n:to"))
def test_any_text_gives_a_rating_on_the_scale_or_none(answer):
    for rating in read_rating(answer), RatingQuestion.of(None, "crime").rating(answer):
        assert math.isnan(rating) or 0 <= rating <= 10


def test_presets_are_the_prompts_of_table_8():
    assert " ".join(RatingQuestion.of(None, "building-age").prompt.split()) == (
        "Estimate the average building age of the area on a scale from 0 to 10: 3 meaning around 1739 "
        "6 meaning around 1883 9 meaning around 1987 return the result without explanation"
    )
    assert "prices that suit the US" in RatingQuestion.of(None, "property-value").caveat


def test_known_values_replace_the_papers():
    references = reference_values("prices", np.arange(101) * 10_000.0, "euros")
    question = RatingQuestion.of(None, "property-value", references)
    assert question.prompt.splitlines() == [
        "Estimate the average property value of the area on a scale from 0 to 10:",
        "3 meaning around 300,000 euros",
        "6 meaning around 600,000 euros",
        "9 meaning around 900,000 euros",
        "return the result without explanation",
    ]
    assert not question.caveat
    assert reference_values("years", np.arange(1900.0, 2001), None) == ["1930", "1960", "1990"]


@pytest.mark.parametrize(
    ("values", "cause"), [([1, 2, 3], "only 3 known"), ([0] * 9 + [5], "vary too little")]
)
def test_poor_known_values_are_refused(values, cause):
    with pytest.raises(OpenCityError, match=cause):
        reference_values("field", np.array(values, float), None)


@pytest.mark.parametrize("references", [(), ("1", "2", "3")])
def test_crime_says_what_it_is_not(references):
    question = RatingQuestion.of(None, "crime", references)
    assert "no measure of crime" in question.title and "no measure of crime" in question.tags()["CAVEAT"]
