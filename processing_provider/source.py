"""The parameters that name a mesh or orthophoto and say where it lies."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingException,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterCrs,
    QgsProcessingParameterFile,
    QgsProcessingParameterString,
)

from ..opencity_plugin import settings
from ..opencity_plugin.translation import tr
from .base import Algorithm
from .job import Job
from .values import RasterParameter, chosen_bands, raster_layer

NOT_IN_NAMES = r"[^\w-]+"
PATTERNS = "*.json *.3tz *.obj *.ply *.glb *.gltf *.b3dm *.zip *.tif *.tiff *.vrt *.jp2 *.gpkg *.kmz"


def add_source(algorithm: Algorithm) -> None:
    files = f"{tr('Meshes and orthophotos')} ({PATTERNS});;{tr('All files')} (*)"
    mesh = QgsProcessingParameterFile("INPUT", tr("Mesh"), optional=True, fileFilter=files)
    mesh.setGuiDefaultValueOverride(settings.read(settings.LAST_SOURCE) or None)
    algorithm.add(
        mesh, tr("A tileset.json of 3D Tiles, an OBJ, PLY or GLB file, a zip, or a folder of them.")
    )
    algorithm.add(
        RasterParameter("ORTHOPHOTO", tr("Or an orthophoto"), optional=True),
        tr(
            "An aerial picture in a file, for places with no mesh. It is read with the layer's CRS and bands."
        ),
    )
    for parameter, hint in (
        (
            RasterParameter("SURFACE", tr("Surface model under the orthophoto"), optional=True),
            tr("Heights with roofs and trees (a DSM). Without one the orthophoto lies flat."),
        ),
        (
            QgsProcessingParameterString(
                "BANDS", tr("Bands of the orthophoto: red,green,blue"), optional=True
            ),
            tr("Such as 3,2,1. Left empty, those chosen in the layer's style, or else those named so."),
        ),
        (
            QgsProcessingParameterCrs("CRS", tr("CRS of the mesh"), optional=True),
            tr("Only if its files do not say, or say it wrongly."),
        ),
        (
            QgsProcessingParameterString(
                "ORIGIN", tr("Offset of the mesh: east,north,height"), optional=True
            ),
            tr("Added to the mesh's coordinates, such as 550000,5800000,0. Use a point for decimals."),
        ),
        (
            QgsProcessingParameterCrs("OUTPUT_CRS", tr("CRS of the results"), optional=True),
            tr("Left empty, it is the source's if that keeps areas true, and else the local UTM zone."),
        ),
        (
            QgsProcessingParameterString("ENCODING", tr("Encoding of file names"), optional=True),
            tr("Only if a run asks for it: the code page of the mesh's maker, such as cp1251."),
        ),
        (
            QgsProcessingParameterBoolean("SKIP_MISSING", tr("Leave out missing tiles and textures"), False),
            tr("Their places get no data, where the run would else stop."),
        ),
    ):
        algorithm.add(parameter, hint, advanced=True)
    axes = {"y": "Y", "z": "Z"}
    algorithm.add_choice(
        "UP", tr("Up axis"), axes, None, tr("Only if the mesh lies on its side."), advanced=True
    )


def source_path(job: Job) -> str:
    """Return the mesh or orthophoto. A mesh that the dialog filled in gives way to an orthophoto."""
    mesh = job.value("INPUT")
    photo = job.value("ORTHOPHOTO")
    if photo and mesh and mesh == settings.read(settings.LAST_SOURCE):
        job.feedback.pushInfo(tr("Reading the orthophoto, and not the mesh of an earlier run."))
        return photo
    if bool(mesh) == bool(photo):
        raise QgsProcessingException(tr("Choose either a mesh or an orthophoto, and leave the other empty."))
    settings.write(settings.LAST_SOURCE, mesh or "")  # Build follows Inspect.
    return mesh or photo


def source_options(job: Job) -> dict[str, Any]:
    options = job.options("SURFACE", "BANDS", "CRS", "ORIGIN", "OUTPUT_CRS", "ENCODING", "SKIP_MISSING", "UP")
    if job.value("ORTHOPHOTO") and not options["bands"]:
        options["bands"] = chosen_bands(
            raster_layer(job.algorithm, job.parameters, "ORTHOPHOTO", job.context)
        )
    return options


def source_name(source: str) -> str:
    """Nearly every tileset is called tileset.json: its folder tells more. So does a table's name."""
    file, _, table = source.partition("|crs=")[0].partition("|layername=")
    path = Path(file)
    name = path.absolute().parent.name if path.stem.lower() == "tileset" else path.stem
    return f"{name}_{re.sub(NOT_IN_NAMES, '_', table)}" if table and table != name else name
