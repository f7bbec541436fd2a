"""The whole comparison: checking that the two dates can be compared, and saying what came of it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import shapely

from opencity.analysis.change.comparison import compare_flights
from opencity.analysis.change.register import Register, check_register
from opencity.analysis.change.subjects import land_cover, thing
from opencity.analysis.change.table import Changes, Limits
from opencity.cloud.placed import reach
from opencity.cloud.reader import StoredCloud
from opencity.errors import OpenCityError
from opencity.geometry import Frame
from opencity.io.datum import check_datum_shift
from opencity.io.layers import read_layer, single_parts
from opencity.io.outputs import PathLike
from opencity.reporting import Reporter
from opencity.scoring.heights import has_heights
from opencity.scoring.question import Question

_HALF_A_CELL = 0.49
_SEGMENT_METRES = 100


def changes_between(
    before: StoredCloud,
    after: StoredCloud,
    question: Question | None,
    limits: Limits,
    use_heights: bool,
    reporter: Reporter,
) -> Changes:
    """Return the changes of what `question` names, or of land cover, where both clouds saw the ground."""
    clouds = before, after
    _check_methods(clouds)
    if question:
        question.conditions.check_cloud(before)
    if before.frame != after.frame:
        middle = np.reshape(before.box.in_crs(before.frame), (2, 2)).mean(axis=0).tolist()
        check_datum_shift(before.path, before.frame.crs, after.frame.crs, middle, "--crs")
    earlier = in_frame(
        shapely.segmentize(reach(before, _HALF_A_CELL), _SEGMENT_METRES), before.frame, after.frame
    )
    is_placed = np.isfinite(shapely.bounds(earlier)).all()
    shared = reach(after, _HALF_A_CELL) & earlier if is_placed else shapely.Polygon()
    apart = OpenCityError(
        before.path,
        f"it shows no ground that {after.path.name} shows too",
        "Choose two clouds of one place, and check that each was built with its true CRS.",
    )
    if not shared.area:
        raise apart
    use_heights = use_heights and _have_own_heights(before, after, reporter)
    subject = (
        thing(question, clouds, use_heights, reporter)
        if question
        else land_cover(clouds, use_heights, reporter)
    )
    changes = compare_flights(subject, _within(shared, limits), limits, reporter)
    if not changes.compared_m2:
        raise apart
    if limits.area is None:
        seen = sum(entry.square_metres for cloud in clouds for entry in cloud.manifest.chunks)
        left_out = seen - 2 * changes.compared_m2
    else:
        left_out = limits.area.area - changes.compared_m2
    return _reported(replace(changes, left_out_m2=max(round(left_out), 0)), reporter)


def leads_against(
    register: Register,
    cloud: StoredCloud,
    question: Question,
    limits: Limits,
    use_heights: bool,
    reporter: Reporter,
) -> Changes:
    """Return what `cloud` shows and the register lacks, and the rows that it no longer shows."""
    area = _within(reach(cloud, _HALF_A_CELL), limits)
    if (
        shapely.box(*shapely.total_bounds(register.shapes)).buffer(_SEGMENT_METRES) & area
    ).area < area.area / 2:
        reporter.warn(
            "The register spans less than half of the cloud, and all beyond it is listed as missing. "
            "If it is only for a district, give that as --area."
        )
    subject = thing(question, [cloud], use_heights, reporter)
    changes = check_register(subject, register, area, limits, reporter)
    if not changes.compared_m2:
        raise _beside_area()
    return _reported(changes, reporter)


def read_register(source: PathLike, key: str | None, cloud: StoredCloud, reporter: Reporter) -> Register:
    """Read the polygons of a layer that lies on `cloud`. A row is named by its `key`, or by its number."""
    layer = read_layer(source, fields=[key] if key else [])
    parts, owners = single_parts(layer.shapes_in(cloud.frame))
    is_area = shapely.get_dimensions(parts) == 2
    if not is_area.any():
        remedy = "Choose a layer of footprints, or the folder of an earlier cloud."
        raise OpenCityError(layer.path, "it holds no polygon", remedy)
    rows, indices = np.unique(owners[is_area], return_inverse=True)
    shapes = shapely.multipolygons(parts[is_area], indices=indices)
    if not shapely.intersects(reach(cloud), shapes).any():
        raise layer.apart_from(cloud.path, cloud.frame.crs, cloud.box.in_crs(cloud.frame))
    if others := len(layer) - len(rows):
        reporter.warn(f"{others:,} of the register's {len(layer):,} rows have no polygon, and are left out.")
    names = layer.table[key].convert_dtypes().tolist() if key else layer.row_numbers
    return Register(shapes, [None if pd.isna(names[row]) else str(names[row]) for row in rows])


def in_frame(
    shapes: np.ndarray | shapely.Geometry, source: Frame, target: Frame
) -> np.ndarray | shapely.Geometry:
    """Return shapes that are in one frame's metres in another's."""
    if source == target:
        return shapes
    return shapely.transform(shapes, lambda xy: target.from_crs(source.to_crs(xy), source.crs))


def _check_methods(clouds: Sequence[StoredCloud]) -> None:
    for cloud in clouds:
        if not cloud.manifest.properties.pooled_levels:
            cause = "it was built by the paper's method, whose scores cannot be compared between dates"
            raise OpenCityError(cloud.path, cause, "Build it with the default method.")


def _have_own_heights(before: StoredCloud, after: StoredCloud, reporter: Reporter) -> bool:
    """One surface model under both orthophotos would deny every new building."""
    if not (has_heights(before) and has_heights(after)):
        return False
    first, second = (cloud.manifest.source.options.surface for cloud in (before, after))
    if first and first == second:
        reporter.warn("Both clouds were built on the same surface model, so heights are not compared.")
        return False
    return True


def _within(area: shapely.Geometry, limits: Limits) -> shapely.Geometry:
    if limits.area is not None and not (area := area & limits.area).area:
        raise _beside_area()
    return area


def _beside_area() -> OpenCityError:
    return OpenCityError("--area", "nothing in it can be compared", "Check its place and its CRS.")


def _reported(changes: Changes, reporter: Reporter) -> Changes:
    for sentence in changes.summary, *changes.notes:
        reporter.info(sentence)
    return changes
