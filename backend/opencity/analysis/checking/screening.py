"""Which points of a layer count in a check, and what its reader should know of the others."""

from dataclasses import dataclass, replace

import numpy as np

from opencity.analysis.checking.class_map import Census, ClassMap
from opencity.analysis.checking.design import Design
from opencity.analysis.checking.intervals import Strata
from opencity.analysis.checking.points import Points
from opencity.analysis.labels.class_names import NO_LABEL, UNSURE_LABEL
from opencity.errors import OpenCityError
from opencity.scoring.taught import has_taught

LEAST_POINTS = 10
_MANY_UNSURE = 0.05
_NOTABLE_SHARE = 0.02
_UNLIKELY = 1e-4
_SAME_PLACE_DIGITS = 3
_REASONS = {
    "outside": "off the map or outside the area",
    "taught": "at examples that taught the map",
    "added": "added to the sample and not drawn",
    "repeated": "repeats of another point",
    "unlabelled": "with no label",
    "unsure": "unsure",
}


@dataclass(frozen=True)
class Screened:
    """The points that count."""

    for_shares: Design
    for_accuracy: Design
    """It lacks the points that taught the map. The shares may keep them, where they do not rest on it."""
    at_worst: Design
    """It counts those points as mistakes, since that is what people pick as examples."""
    square_metres: float
    counts: dict[str, int]
    """It has `given`, `used`, and the points that were left out for each reason."""
    warnings: list[str]


def screen(points: Points, labels: np.ndarray, class_map: ClassMap, census: Census) -> Screened:
    """Sort out the points that cannot check the map, and refuse a layer in which too few are left."""
    inside = points.inside(census.region)
    taught = _taught(points, class_map, inside) & (labels >= 0)
    repeated = _repeated(points, labels)
    faults = ~inside, taught, ~points.is_drawn, repeated, labels == NO_LABEL, labels == UNSURE_LABEL
    reasons = np.select(faults, list(_REASONS), "used")
    counts = {"given": len(labels)} | {name: int((reasons == name).sum()) for name in ("used", *_REASONS)}
    if counts["used"] < LEAST_POINTS:
        raise _too_few(points, counts)

    is_ours = points.key in (census.key, replace(census, region=None).key)
    design = _design(points, labels, census, points.is_drawn & ~repeated, is_ours or points.key is None)
    untaught = replace(design, labels=np.where(taught, NO_LABEL, labels))
    # A sample that was drawn on this very map can meet an example only by chance.
    at_worst = untaught if is_ours else replace(design, labels=np.where(taught, len(class_map.names), labels))
    for_shares = design if points.key else untaught
    warnings = [
        *_left_out(counts, is_ours, points.key is None),
        *_unchecked_classes(for_shares, class_map),
        *_bunched(points.xy[for_shares.used], census),
    ]
    if not design.is_by_class:
        warnings.append(
            "The points were drawn on another map or in another area. They are weighted as they were drawn, "
            "and the figures hold only for the ground that both cover."
        )
    return Screened(for_shares, untaught, at_worst, _ground(design.strata, census), counts, warnings)


def left_out_text(counts: dict[str, int]) -> str:
    """Return a list in words of the points that were left out, which is empty if none were."""
    return ", ".join(f"{counts[name]:,} {words}" for name, words in _REASONS.items() if counts[name])


def _design(
    points: Points, labels: np.ndarray, census: Census, counted: np.ndarray, is_by_class: bool
) -> Design:
    inside = points.inside(census.region)
    known = points.classes, points.confidence, labels, is_by_class
    if is_by_class:
        strata = Strata(census.areas, census.mean_confidence)
        return Design(strata, np.where(counted & inside, points.classes, -1), *known)
    members, areas = points.recorded_strata()
    return Design(Strata(areas), np.where(counted, members, -1), *known).within(inside)


def _ground(strata: Strata, census: Census) -> float:
    """Return the square metres that the points stand for: all that was seen, unless they are clearly less."""
    most = strata.areas.sum() + 3 * np.sqrt(np.sum(strata.area_variances))
    is_less = most < census.areas.sum() * (1 - _NOTABLE_SHARE)
    return float((strata.areas if is_less else census.areas).sum())


def _taught(points: Points, class_map: ClassMap, inside: np.ndarray) -> np.ndarray:
    grid = class_map.cells.grid
    taught = np.zeros(len(inside), bool)
    try:
        taught[inside] = has_taught(class_map.cells.tags, grid.to_crs(points.xy[inside]), grid.frame.crs)
    except ValueError as error:
        cause = "what it says of its examples is damaged"
        raise OpenCityError(class_map.cells.name, cause, "Make the map again.") from error
    return taught


def _repeated(points: Points, labels: np.ndarray) -> np.ndarray:
    """Return the further rows of a point, as merging two copies of a layer leaves. A labelled one is kept."""
    order = np.argsort(labels < 0, kind="stable")
    order = order[points.is_drawn[order]]
    places = points.xy[order].round(_SAME_PLACE_DIGITS)
    _, firsts, own = np.unique(places, axis=0, return_index=True, return_inverse=True)
    kept = order[firsts[own]]
    for row in np.flatnonzero((labels[order] >= 0) & (labels[order] != labels[kept]))[:1]:
        numbers = points.layer.row_numbers
        cause = f"rows {numbers[kept[row]]} and {numbers[order[row]]} give the same point different labels"
        raise OpenCityError(points.layer.path, cause, "Keep one of them.")
    return np.isin(np.arange(len(labels)), order[order != kept])


def _too_few(points: Points, counts: dict[str, int]) -> OpenCityError:
    cause = f"only {counts['used']:,} of its {counts['given']:,} points can check the map"
    cause += f" ({left_out_text(counts)})" * (counts["used"] < counts["given"])
    remedy = f"Label at least {LEAST_POINTS} random points on the map, and better 100 or more."
    if counts["taught"]:
        remedy = "Points that taught a map cannot also check it. Draw new ones with draw-sample."
    return OpenCityError(points.layer.path, cause, remedy)


def _left_out(counts: dict[str, int], is_ours: bool, is_plain: bool) -> list[str]:
    warnings = []
    if counts["used"] < counts["given"]:
        warnings.append(f"Of {counts['given']:,} points these are left out: {left_out_text(counts)}.")
    if counts["taught"] and not is_ours:
        warnings.append(
            "Points that taught the map cannot also check it. If they were picked from this sample because "
            f"the map was wrong there, the rest flatter its accuracy{' and its shares' * is_plain}: draw a "
            "new sample."
        )
    if counts["unlabelled"]:
        warnings.append(
            "Points with no label do no harm if you went in order, and skipped none for being hard."
        )
    if counts["unsure"] > _MANY_UNSURE * counts["used"]:
        share = counts["unsure"] / (counts["unsure"] + counts["used"])
        warnings.append(
            f"{share:.0%} of the labels are unsure. The figures take those points to be like the others of "
            "their class on the map, and the intervals do not allow for their being otherwise."
        )
    return warnings


def _unchecked_classes(design: Design, class_map: ClassMap) -> list[str]:
    areas = design.strata.areas
    is_empty = ~np.isin(np.arange(len(areas)), design.members[design.used])
    share = areas[is_empty].sum() / areas.sum()
    if share < _NOTABLE_SHARE:
        return []
    names = (
        [class_map.names[it] for it in np.flatnonzero(is_empty & (areas > 0))] if design.is_by_class else []
    )
    where = f"what the map shows as {' or '.join(names)}" if names else "some strata"
    return [
        f"No labelled point lies in {where}, which is {share:.0%} of the area. There the map is taken at its "
        "word, and the intervals are wider for it."
    ]


def _bunched(xy: np.ndarray, census: Census) -> list[str]:
    """Warn where more of the map lies beyond the outermost points than chance would leave."""
    beyond = 0.0
    for positions, seen in zip(xy.T.astype(int), census.by_axis, strict=True):
        beyond = max(beyond, 1 - seen[positions.min() : positions.max() + 1].sum() / seen.sum())
    if beyond < 10 * _NOTABLE_SHARE or len(xy) * (1 - beyond) ** (len(xy) - 1) > _UNLIKELY:
        return []
    return [
        f"{beyond:.0%} of the area lies beyond the outermost points, so they are no random sample of all of "
        "it. Give the polygons that they were drawn in as --area, or draw a new sample."
    ]
