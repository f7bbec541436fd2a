"""The main job in small, with the real model, to prove an installation."""

from __future__ import annotations

from pathlib import Path

from qgis.core import QgsProcessingException, QgsProcessingFeedback

from ..backend import Backend
from ..translation import tr

CORNER = (550_010, 5_800_010, 550_050, 5_800_050)
"""This holds a few houses of the sample town."""


class _Quiet(QgsProcessingFeedback):
    """The made-up town's warnings would only worry the user."""

    def __init__(self, outer: QgsProcessingFeedback) -> None:
        super().__init__(False)
        self.outer = outer

    def isCanceled(self) -> bool:
        return self.outer.isCanceled()


def self_test(backend: Backend, scratch: Path, feedback: QgsProcessingFeedback) -> None:
    quiet = _Quiet(feedback)
    cloud = scratch / "town.opencity"
    raster = scratch / "building.tif"
    town = backend.call("sample", [], {"output": scratch / "town"}, quiet)
    feedback.setProgress(15)
    backend.call("build", [town["mesh"]], {"output": cloud, "extent": CORNER}, quiet)
    feedback.setProgress(75)
    backend.call("score", [cloud], {"positive": "building", "output": raster}, quiet)
    feedback.setProgress(90)
    joined = backend.call("join", [raster, town["parcels"]], {"output": scratch / "joined.gpkg"}, quiet)
    if not joined["covered"]:
        raise QgsProcessingException(
            tr("The self-test scored no parcel. Run Set up again with “Start afresh”.")
        )
