"""The main job in small, with the real model, to prove an installation."""

from __future__ import annotations

from pathlib import Path

from ..backend import Backend
from ..feedback import Failure, Feedback, Silent
from ..translation import tr

CORNER = (550_010, 5_800_010, 550_050, 5_800_050)
"""This holds a few houses of the sample town."""


def self_test(backend: Backend, scratch: Path, feedback: Feedback) -> None:
    quiet = Silent(feedback)  # The made-up town's warnings would only worry the user.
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
        raise Failure(tr("The self-test scored no parcel. Run Set up again with “Start afresh”."))
