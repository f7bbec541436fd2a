"""A check in words, and as a short page."""

import math
from collections.abc import Mapping

from opencity.analysis.checking.estimates import Figures
from opencity.analysis.checking.screening import LEAST_POINTS
from opencity.io.html import Page

_DESIGNS = {
    "drawn": "The points were drawn at random within each class of the map.",
    "brought": "The points are taken to be a random sample: plain, or stratified by this map's classes. "
    "Points that someone chose give no sound figures.",
    "other map": "The points were drawn at random within the classes of another map, which are the strata.",
}
_METHOD = (
    "Their labels correct the map's shares by the stratified estimator of Olofsson et al. (2014), helped by "
    "the map's confidence. The 95% intervals are score intervals. They allow for the luck of the draw, and "
    "not for wrong labels or for ground that was not seen."
)
_HEADER = "", "On the map", "Estimate", "95% interval", "m²", "95% interval, m²"
_ACCURACY_NOTE = (
    "User's accuracy says how much of what the map shows as a class truly is that class. Producer's accuracy "
    "says how much of a true class the map shows as such. A dash means that no point could tell."
)
_FIND_NOTE = (
    "A rare thing that the map has missed is seldom hit by a random point. So the upper limit stays high "
    "until many points are labelled, while the lower limit is soon firm."
)


def in_words(figures: Figures) -> Figures:
    """Return the `summary` and the `method` of a check."""
    if figures["kind"] == "find":
        found = figures["classes"]["yes"]
        shares = (
            f"“{figures['title']}” covers {found['m2']:,.0f} m² ({found['m2_low']:,.0f} to "
            f"{found['m2_high']:,.0f}), which is {_span(found)} of the area."
        )
    else:
        shares = f"{figures['title']}: {_listed(figures['classes'])}."
    if figures["sums"]:
        shares += f" Taken together: {_listed(figures['sums'])}."
    checked = (
        f"Checked at {figures['points']['used']:,} points, with 95% intervals. The map is right on "
        f"{_span(figures['accuracy']['overall'])} of the area."
    )
    return {"summary": f"{shares} {checked}", "method": f"{_DESIGNS[figures['design']]} {_METHOD}"}


def more_points_text(figures: Figures) -> str:
    """Return the sentence on how many more points the wanted precision takes."""
    margin = f"±{figures['precision']:g} percentage points"
    if not figures["more_points"]:
        return f"Every interval is within {margin}."
    return f"About {figures['more_points']:,} more points would bring every interval within {margin}."


def check_page(figures: Figures) -> Page:
    """Return the report."""
    page = Page(f"Checked figures: {figures['title']}")
    page.text(figures["summary"], "verdict")
    for warning in figures["warnings"]:
        page.text(warning, "warning")
    page.heading(f"Shares of the {figures['area_m2']:,.0f} m² that were seen")
    rows = ([name, *_cells(row), f"{row['more_points']:,}"] for name, row in _things(figures))
    page.table([*_HEADER, f"More points for ±{figures['precision']:g}"], rows)
    page.text(more_points_text(figures))
    if figures["kind"] == "find":
        page.text(_FIND_NOTE, "note")
    for name, group in figures["groups"].items():
        if group["points"] >= LEAST_POINTS:
            page.heading(f"{name}: {group['area_m2']:,.0f} m², {group['points']:,} points")
            page.table(_HEADER, ([thing, *_cells(row)] for thing, row in _things(group)))
    _add_accuracy(page, figures["accuracy"])
    page.heading("Method")
    page.text(figures["method"])
    page.text(f"The map is “{figures['raster']}”, and the points are “{figures['layer']}”.", "note")
    return page


def _add_accuracy(page: Page, accuracy: Figures) -> None:
    page.heading("The map's accuracy")
    page.text(f"Overall: {_span(accuracy['overall'])}.")
    rows = ([name, _span(row), _span(accuracy["producers"][name])] for name, row in accuracy["users"].items())
    page.table(["", "User's", "Producer's"], rows)
    page.text(_ACCURACY_NOTE, "note")
    counts = accuracy["points"]
    header = ["Points: on the map ↓, labelled →", *next(iter(counts.values()))]
    page.table(header, ([name, *row.values()] for name, row in counts.items()))


def _listed(rows: Figures) -> str:
    return ", ".join(f"{name} {_span(row)}" for name, row in rows.items())


def _things(figures: Figures) -> list[tuple[str, Figures]]:
    return [*figures["classes"].items(), *figures["sums"].items()]


def _cells(row: Figures) -> list[str]:
    mapped, share, low, high = (f"{row[name]:.{_digits(row)}f}" for name in ("map_pct", "pct", "low", "high"))
    areas = f"{row['m2']:,.0f}", f"{row['m2_low']:,.0f} to {row['m2_high']:,.0f}"
    return [f"{mapped}%", f"{share}%", f"{low} to {high}", *areas]


def _span(row: Mapping[str, float] | None) -> str:
    if row is None or row["pct"] is None:
        return "–"
    digits = _digits(row)
    return f"{row['pct']:.{digits}f}% ({row['low']:.{digits}f}\xa0to\xa0{row['high']:.{digits}f})"


def _digits(row: Mapping[str, float]) -> int:
    """One decimal is enough, except for a share that would then read as nothing."""
    return max(1, -math.floor(math.log10(row["pct"] or 1)))
