import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opencity import OpenCityError
from opencity.analysis.labels.values import Column

NAN = np.nan
YEARS = [1880, 1905, 1931, 1960, 1975, 1999, 2020]


def parse(cells, kind="auto", **options):
    return Column("file", pd.Series(cells, range(1, len(cells) + 1), object), **options).labels(kind)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["12", " 3.5 ", "-1e2", "", None, "N/A", "unknown"], [12, 3.5, -100, NAN, NAN, NAN, NAN]),
        (["1.234,5", "2.000", "0,25"], [1234.5, 2000, 0.25]),
        (["1,234.5", "2,000", "12,34,567"], [1234.5, 2000, 1234567]),
        (["1\u202f234,5", "2 000", "3'000", "１２"], [1234.5, 2000, 3000, 12]),
        (["0.125", "1.250", "3"], [0.125, 1.25, 3]),
        (["€ 1.200,50", "300 €", "−4", "(5)", "6-"], [1200.5, 300, -4, -5, -6]),
        (["12 m²", "7,5 m²", "3"], [12, 7.5, 3]),
        ([1.234, 2.345, 7], [1.234, 2.345, 7]),
        (["1905-03-01", "02/01/1960", "31.12.1875", "1999"], [1905, 1960, 1875, 1999]),
        (["3 March 1905", "Jan 2nd, 1960", "1875-12-31T23:00:00Z", "01-Feb-1999"], [1905, 1960, 1875, 1999]),
        ([datetime.date(1650, 1, 1), pd.Timestamp("2001-05-05"), pd.NaT, 1900], [1650, 2001, NAN, 1900]),
        ([19050301, 19601231, 20200101], [1905, 1960, 2020]),
        ([0, 0, 12, 40, 55, 70, 81, 99], [0, 0, 12, 40, 55, 70, 81, 99]),
        ([-1, 0, 1, 2, -3], [-1, 0, 1, 2, -3]),
        ([999, 2500, 9999, 14000], [999, 2500, 9999, 14000]),
        ([*range(994, 1005)] * 6, [*range(994, 1005)] * 6),
    ],
)
def test_numbers_and_dates_as_people_write_them(cells, expected):
    labels = parse(cells)
    assert labels.classes == ()
    np.testing.assert_array_equal(labels.values, expected)


@given(
    st.lists(st.integers(-(10**10), 10**10), min_size=3, unique=True),
    st.sampled_from([",.", ".,", " ,", "'."]),
)
def test_any_amount_survives_any_locale(cents, marks):
    texts = [f"{value / 100:,.2f}".translate(str.maketrans(",.", marks)) for value in cents]
    amounts = [value / 100 for value in cents]
    np.testing.assert_array_equal(parse(texts, "number", genuine=list(map(str, amounts))).values, amounts)


@pytest.mark.parametrize(
    ("cells", "classes", "values"),
    [
        (["Brick", "wood", "brick ", "Brick", None, "NULL"], ("Brick", "wood"), [0, 1, 0, 0, NAN, NAN]),
        (["Brick.", "Ｂｒｉｃｋ", "Brick", "Brick", "1.5"], ("1.5", "Brick"), [1, 1, 1, 1, 0]),
        (["01", "02", "10"], ("01", "02", "10"), [0, 1, 2]),
        ([1.0, 0.0, NAN], ("0", "1"), [1, 0, NAN]),
        ([True, False], ("false", "true"), [1, 0]),
        (["1900-1920", "1921-1945", "R1"], ("1900-1920", "1921-1945", "R1"), [0, 1, 2]),
    ],
)
def test_categories(cells, classes, values):
    labels = parse(cells)
    assert labels.classes == classes
    np.testing.assert_array_equal(labels.values, values)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["12", "1.234", "5"], "'1.234' in row 2 may have decimals or thousands"),
        (["1,5", "2.5", "3"], "'1,5' in row 1 has a decimal comma, but '2.5' a point"),
        (["1900", "1950", "ca. 1920"], "'ca. 1920' in row 3 is not a number"),
        ([1, 2, np.inf], "'inf' in row 3 is not a number"),
        (["1/2/05", "3/4/99", "5/6/20"], "'1/2/05' in row 1, .* is a date with no century"),
        (["$5", "€6", "7"], "another unit"),
        ([f"name {number}" for number in range(60)], "60 categories"),
        ([*YEARS, 9999], "9999. in rows? .* stands out"),
        ([*YEARS, 0], "0. in rows? .* stands out"),
        ([*YEARS, "31.12.9999"], "9999. in rows? .* stands out"),
        ([*YEARS, -1, 9998, 9999], "stands out"),
        ([0, 15, 300, 12000, -99999999], "-99999999. in rows? .* stands out"),
        ([0, 15, 300, 12000, -999.0], "-999. in rows? .* stands out"),
        ([1.5, 2.5, 4, -3.4028235e38], "stands out"),
        ([0, 1, 1, 0, 99], "99. in rows? .* stands out"),
        ([*range(2000, 14_000, 500), *[9999] * 6], "9999. in rows? .* stands out"),
    ],
)
def test_what_is_ambiguous_or_a_code_stops_the_run(cells, message):
    with pytest.raises(OpenCityError, match=message):
        parse(cells)


def test_the_user_settles_what_is_ambiguous():
    assert parse(["12", "1.234", "5"], decimal=",").values[1] == 1234
    assert parse(["12", "1.234", "5"], decimal=".").values[1] == 1.234
    assert parse([*YEARS, 0], genuine=["0"]).values[-1] == 0
    assert parse([1, 2, 3], "category").classes == ("1", "2", "3")
    declared = parse([*YEARS, 9999.0, "9999,0", "9999-12-31", "K.A."], unknown=["9999", "k.a."])
    np.testing.assert_array_equal(declared.values, YEARS + [NAN] * 4)
