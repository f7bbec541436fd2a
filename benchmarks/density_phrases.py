"""Choose the phrases of the preset `population-density`: `python -m benchmarks.density_phrases`.

Phrases are dropped one by one, each time the one that helps least. Each figure comes from tracts or a city
that had no say in that choice. The last row has the phrases that all the data give, which the preset has.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from benchmarks.census import CITIES, QUIET, city_cloud, squares
from benchmarks.measure import table
from scipy.stats import spearmanr

import opencity

DENSE = [
    "apartment buildings",
    "dense housing",
    "densely built residential neighborhood",
    "multi-family housing",
    "apartment complex",
    "closely packed houses on small lots",
    "high-rise residential towers",
    "row houses",
    "crowded residential blocks",
    "courtyard apartments",
    "townhouses",
    "a residential neighborhood",
    "mobile home park",
]
SPARSE = [
    "detached houses with large gardens",
    "nature",
    "industrial area",
    "farmland",
    "office buildings",
    "shopping center with parking lots",
    "a park",
    "a highway",
    "rural homes",
    "warehouses",
    "a school campus",
    "empty land",
    "a beach",
    "commercial district",
    "parking lots",
    "large estates",
]
_KEPT = 6
Wording = tuple[list[str], list[str]]


def similarities(city: str) -> pd.DataFrame:
    """A city's squares, with a column of mean similarity for each phrase."""
    cloud = opencity.open_cloud(city_cloud(city))
    phrases = [*DENSE, *SPARSE]
    vectors = cloud.embed_phrase([f"aerial view of {it}" for it in phrases], language="en", reporter=QUIET)
    found = cloud.embed(squares(city), reporter=QUIET) @ vectors.T
    return squares(city).join(pd.DataFrame(found, columns=phrases))


def agreement(rows: pd.DataFrame, field: str, wording: Wording) -> float:
    """At the paper's temperature, a score is as good as the difference of the two sides' means."""
    positive, negative = (rows[side].to_numpy().mean(axis=1) for side in wording)
    return float(spearmanr(positive - negative, rows[field], nan_policy="omit").statistic)


def chosen(cities: Sequence[pd.DataFrame]) -> Wording:
    """The phrases that agree best with these cities' tracts, and with the blocks of any that has them."""
    truths = [(rows, "pop_per_km2") for rows in cities]
    truths += [(rows, "block_pop_per_km2") for rows in cities if rows["block_pop_per_km2"].notna().any()]
    positive, negative = DENSE, SPARSE
    while shorter := [
        *((fewer, negative) for fewer in _less_one(positive)),
        *((positive, fewer) for fewer in _less_one(negative)),
    ]:
        positive, negative = max(shorter, key=lambda it: sum(agreement(*truth, it) for truth in truths))
    return positive, negative


def _less_one(phrases: list[str]) -> list[list[str]]:
    return [[it for it in phrases if it != dropped] for dropped in phrases if len(phrases) > _KEPT]


def main() -> None:
    first, *others = map(similarities, CITIES)
    is_even = first["tract"].isin(np.unique(first["tract"])[::2])
    rows: list[list[Any]] = [["Held out", "Spearman with tracts", "With blocks"]]
    for name, half in (("even", is_even), ("odd", ~is_even)):
        wording = chosen([first[~half], *others])
        figures = (agreement(first[half], field, wording) for field in ("pop_per_km2", "block_pop_per_km2"))
        rows.append([f"{CITIES[0]}, {name} tracts", *figures])
    for name, city, other in zip(CITIES[1:], others, others[::-1], strict=True):
        rows.append([name, agreement(city, "pop_per_km2", chosen([first, other])), ""])
    table([*rows, ["Nothing", *map("; ".join, chosen([first, *others]))]])


if __name__ == "__main__":
    main()
