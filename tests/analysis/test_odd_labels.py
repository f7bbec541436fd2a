"""Codes and slips are found in columns of many kinds, and honest columns pass."""

import re

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

from opencity import OpenCityError
from opencity.analysis.labels.codes import find_odd_values
from opencity.analysis.labels.quantities import are_totals, holds_by_name
from opencity.analysis.labels.values import Column

SIZES = 20, 60, 400
DRAWS = 40
COLUMNS = {
    "years": lambda rng, n: rng.integers(1870, 2023, n),
    "years with churches": lambda rng, n: [*rng.integers(1900, 2023, n), *rng.integers(1050, 1600, 3)],
    "years of a new town": lambda rng, n: [*rng.integers(1995, 2020, n), 1250],
    "decades": lambda rng, n: rng.integers(185, 203, n) * 10,
    "prices": lambda rng, n: rng.lognormal(12.6, 0.45, n).round(-3),
    "prices with a mansion": lambda rng, n: [*rng.lognormal(12.6, 0.3, n).round(), 9_500_000],
    "heavy-tailed prices": lambda rng, n: rng.lognormal(13, 1, n).round(-2),
    "fortunes": lambda rng, n: (1e5 * (1 + rng.pareto(1.5, n))).round(),
    "prices a square metre": lambda rng, n: rng.lognormal(8.3, 0.3, n).round(),
    "rents near 2000": lambda rng, n: rng.lognormal(7.5, 0.25, n).round(),
    "small counts": lambda rng, n: rng.poisson(3, n),
    "counts": lambda rng, n: rng.negative_binomial(1, 0.02, n) * (rng.random(n) > 0.2),
    "densities": lambda rng, n: rng.gamma(1, 4000, n) * (rng.random(n) > 0.2),
    "floors with a tower": lambda rng, n: [*rng.integers(1, 7, n), 45],
    "percentages": lambda rng, n: (100 * rng.beta(0.7, 0.7, n)).round(),
    "decibels": lambda rng, n: rng.normal(60, 7, n).round(1),
    "changes": lambda rng, n: rng.normal(1, 8, n).round(),
}


def draws(kind):
    for size in SIZES:
        for seed in range(DRAWS):
            rng = np.random.default_rng([seed, size])
            yield rng, np.array(COLUMNS[kind](rng, size), float)


def refusal(cells, **options):
    with pytest.raises(OpenCityError) as raised:
        Column("file", pd.Series(cells, range(1, len(cells) + 1), object), **options).labels("auto")
    return raised.value.cause


@pytest.mark.parametrize("kind", COLUMNS)
def test_honest_columns_pass(kind):
    assert np.mean([len(find_odd_values(values)) > 0 for _, values in draws(kind)]) <= 0.03


@pytest.mark.parametrize(
    ("kind", "odd"),
    [
        ("years", [0, -1, 198, 85, 1005, 9999, 19850, 44042, 2918, 99999999]),
        ("years with churches", [0, 198, 1005, 1000, 9998, 9999, 44042]),
        ("years of a new town", [0, 1, 201, 1005, 20015]),
        ("prices", [0, -1, 1, 1.2, 350, 9999, 99999999, 310_000_000, -666666666]),
        ("prices with a mansion", [0, -1, 420, 999999999]),
        ("heavy-tailed prices", [0, -1, 1, -99999999]),
        ("prices a square metre", [0, -1, 4.2, 99999, 4_200_000]),
        ("small counts", [-1, -9, 99, 999, 9999]),
        ("counts", [-1, -2, -999, 99999, 99999999]),
        ("densities", [-1, -9999, 99999999, -3.4e38]),
        ("floors with a tower", [-1, 999, 1985]),
        ("percentages", [-1, 999, -9999]),
        ("decibels", [0, -1, 999, -200]),
        ("changes", [-9999, 9999, -32768]),
    ],
)
def test_any_mixture_of_odd_values_is_found_however_often_they_occur(kind, odd):
    exact = []
    for rng, values in draws(kind):
        chosen = rng.choice(odd, rng.integers(1, len(odd) + 1), replace=False)
        repeats = rng.choice([1, 1, 7, 2 * len(values)], len(chosen))
        exact.append(set(find_odd_values(np.append(values, chosen.repeat(repeats)))) == set(chosen))
    assert np.mean(exact) >= 0.95


@pytest.mark.parametrize("share", [0.05, 0.2, 0.4])
@pytest.mark.parametrize("factor", [0.001, 1000])
def test_cells_in_thousands_among_units_and_the_reverse(share, factor):
    found = []
    for _, values in draws("prices"):
        count = round(share * len(values))
        values[:count] *= factor
        found.append(np.isin(values, find_odd_values(values)) == (np.arange(len(values)) < count))
    assert np.mean([rows.mean() for rows in found]) > 0.97


def test_real_census_fields_pass_and_codes_among_them_do_not(data):
    for name in ("chips.geojson", "santa_monica_blocks.gpkg"):
        for _, field in gpd.read_file(data / "census" / name).select_dtypes("number").items():
            values = field.dropna().to_numpy(float)
            assert find_odd_values(values).tolist() == []
            assert find_odd_values(np.append(values, [-1, 99999999])).tolist() == [-1, 99999999]


def test_one_message_names_every_odd_cell():
    years = list(range(1880, 2020, 7))
    cause = refusal([*years, *[0] * 7, 198, "ca. 1900", 1250, "44042"])
    assert "'0' in rows 21, 22, 23, 24, 25, 26, 27, '198' in row 28, '44042' in row 31 stands out" in cause
    assert "'ca. 1900' in row 29 is not a number" in cause and "1250" not in cause
    assert refusal([*years, 0, 198], unknown=["0"]).startswith("'198' in row 22 stands out")
    assert refusal([*years, 0, 198], genuine=["0"]).startswith("'198' in row 22 stands out")


@pytest.mark.parametrize(
    ("cells", "rows"),
    [
        (["350", "420", "1.2 M", "610", "2 Mio."], [3, 5]),
        (["€ 350000", "420000", "€ 1.2 M", "€ 610000"], [3]),
        (["350k", "420k", "1.2M", "610k"], [3]),
        (["k.A."] * 9 + ["1901", "1950", "1977", "2004"], [1]),
        (["12", "14", "40 ft", "9"], [3]),
        (["0.2", "0.31", "45%", "0.5"], [3]),
        (["1905-03-01", "44042", "31000", "12000", "1960-01-02"], [2, 3, 4]),
        ([pd.Timestamp("1999-01-02"), 44042, pd.Timestamp("2001-05-05"), 1950], [2]),
        ([19050301, 19601231, 99991231, 20200101, 1931], [3]),
        ([*range(1900, 2020, 10), *[1200] * 4], [13]),
        (["04.05.1961", "30.12.1899", "12.03.1899", "01.01.1970", "17.08.2001"], [2]),
        (["brick", "wood", "-1", "brick", "9999", "stone"], [3, 5]),
    ],
)
def test_cells_in_another_unit_or_form_are_named(cells, rows):
    assert list(map(int, re.findall(r"in rows? (\d+)", refusal(cells)))) == rows


def test_a_genuine_extreme_vouches_for_those_nearer_the_rest():
    areas = np.array([*range(300, 600, 10), 2e5, 5e5, 9e5, 99999999])
    assert find_odd_values(areas).tolist() == [2e5, 5e5, 9e5, 99999999]
    assert find_odd_values(areas, [9e5]).tolist() == [99999999]


def test_a_calendars_first_day_is_a_code_where_it_is_heaped():
    cells = list(map(pd.Timestamp, ["1900-01-01", "1900-06-07", "1955-02-03", "1900-01-01", "1999-09-09"]))
    assert "in rows 1, 4 stands out" in refusal(cells)
    declared = Column("file", pd.Series(cells, dtype=object), unknown=["1900-01-01"]).labels("auto")
    np.testing.assert_array_equal(declared.values, [np.nan, 1900, 1955, np.nan, 1999])


@pytest.mark.parametrize(
    ("field", "values", "odd"),
    [
        ("population", [0, 12, *range(2500, 6000, 170)], []),
        ("pop_per_km2", [0, 8.6, *np.arange(2500.5, 6000, 170)], []),
        ("Einwohner2021", [-1, 3.4, *range(2500, 6000, 170)], [-1, 3.4]),
        ("price_k", [0, *range(40, 900, 45)], [0]),
        ("price_change", [0, *range(-40, 90, 7)], []),
        ("rent", [650, 2300, *range(1800, 2030, 10)], []),
    ],
)
def test_a_fields_name_settles_what_its_values_cannot(field, values, odd):
    assert find_odd_values(np.array(values, float), holds=holds_by_name(field)).tolist() == odd


@pytest.mark.parametrize(
    ("field", "values", "totals"),
    [
        ("population", np.arange(2500, 6500, 200), True),
        ("B01003_001E", np.arange(2501, 6500, 203), True),
        ("x", np.arange(0, 60, 3), True),
        ("total_value", np.linspace(1e6, 9e6, 20), True),
        ("x", np.linspace(10.5, 900, 20)[::-1], True),
        ("x", np.linspace(10.5, 900, 20), False),
        ("x", np.arange(1901, 2000, 5), False),
        ("x", np.arange(2700, 6500, 190), False),
        ("price_m2", np.arange(2701, 6500, 193), False),
        ("pop_per_km2", np.arange(0, 6000, 301), False),
        ("meanFloors", np.arange(20) % 6, False),
    ],
)
def test_totals_are_told_from_means(field, values, totals):
    assert are_totals(field, values.astype(float), np.linspace(90_000, 10_000, 20)) == totals
    assert not are_totals(field, values.astype(float), np.zeros(20))
