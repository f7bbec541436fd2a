"""Finds as a table that can be handed over."""

import json
from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import shapely

from opencity.cloud.reader import StoredCloud
from opencity.geometry import Frame
from opencity.io.layers import EQUAL_AREA
from opencity.io.outputs import PathLike
from opencity.io.raster import Raster
from opencity.reporting import Reporter
from opencity.scoring.evidence import Evidence
from opencity.scoring.objects import Objects, Outliner, evidence_by_cell
from opencity.scoring.question import Question
from opencity.scoring.taught import digest_tags, taught_tags

_DEGREE_DIGITS = 7


@dataclass(frozen=True)
class Finds:
    """What a question found on a cloud."""

    evidence: Evidence
    table: gpd.GeoDataFrame
    objects: Objects

    @staticmethod
    def of(evidence: Evidence, objects: Objects) -> "Finds":
        """Return the objects with their table."""
        table = ranked_table(evidence.cloud.frame, objects.outlines, objects.confidence)
        return Finds(evidence, table, objects)

    @property
    def question(self) -> Question:
        return self.evidence.question

    @property
    def summary(self) -> str:
        """The count and the total area, in a sentence."""
        if not len(self.table):
            return (
                f"None found: no “{self.question.title}” reaches a confidence of {self.question.threshold:g}."
            )
        return (
            f"“{self.question.title}”: {len(self.table):,} found, {self.table.area_m2.sum():,.0f} m² in all."
        )

    def raster(self, reporter: Reporter) -> Raster:
        """Return the finds' confidence by cell."""
        phrases = {"POSITIVE": self.question.positive, "NEGATIVE": self.question.negative}
        tags = {name: json.dumps(texts, ensure_ascii=False) for name, texts in phrases.items()}
        tags |= {
            "TITLE": self.question.title,
            "LANGUAGE": self.question.language,
            "THRESHOLD": f"{self.question.threshold:g}",
        }
        cloud = self.evidence.cloud
        tags |= digest_tags((example.place for example in self.question.examples), cloud)
        tags |= taught_tags(self.evidence.shapes, cloud.frame)
        return self.objects.raster(tags, self.question.threshold, reporter)


def find_things(
    cloud: StoredCloud,
    question: Question,
    yes: PathLike | None,
    no: PathLike | None,
    min_area: float,
    reporter: Reporter,
) -> Finds:
    """Put `question`, with any further examples, to `cloud`, and report the count and the area."""
    evidence = Evidence.of(cloud, question, yes, no, reporter)
    objects = Outliner(evidence, evidence_by_cell(evidence, is_for_all=True)).objects(
        None, min_area, reporter
    )
    finds = Finds.of(evidence, objects)
    reporter.info(finds.summary)
    return finds


def ranked_table(frame: Frame, outlines: np.ndarray, confidence: np.ndarray) -> gpd.GeoDataFrame:
    """Return polygons in the frame's metres as rows with rank, confidence, area_m2, lon and lat."""
    inner = shapely.get_coordinates(shapely.point_on_surface(outlines))
    lon, lat = frame.to_crs(inner, "OGC:CRS84").round(_DEGREE_DIGITS).T
    columns = {
        "rank": np.arange(len(lon)) + 1,
        "confidence": confidence.astype(float).round(3),
        "area_m2": (shapely.area(outlines) * _true_scale(frame, inner)).round(1),
        "lon": lon,
        "lat": lat,
    }
    placed = shapely.orient_polygons(shapely.transform(outlines, frame.to_crs))
    return gpd.GeoDataFrame(columns, geometry=placed, crs=frame.crs)


def _true_scale(frame: Frame, positions: np.ndarray) -> np.ndarray:
    """Return the square metres on the ellipsoid that one square metre of the frame has at each position."""
    start, east, north = (frame.to_crs(positions + step, EQUAL_AREA) for step in ((0, 0), (1, 0), (0, 1)))
    return np.abs(np.linalg.det(np.stack([east - start, north - start], axis=1)))
