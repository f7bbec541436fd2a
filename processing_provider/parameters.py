"""Groups of parameters that several algorithms have."""

import re
from typing import Any

from qgis.core import Qgis, QgsApplication, QgsProcessingParameterNumber, QgsProcessingParameterString

from ..opencity_plugin.files import defaults
from ..opencity_plugin.translation import tr
from .base import Algorithm
from .job import Job
from .values import crs_text

GRID_OPTIONS = ("CELL_SIZE", "SURFACES", "LEVELS")


def add_prompts(algorithm: Algorithm) -> None:
    """What to look for: see `prompt_options`."""
    algorithm.add(
        QgsProcessingParameterString("POSITIVE", tr("Look for"), multiLine=True, optional=True),
        tr("What to find, one phrase a line. Name what can be seen from the air, such as “flat roof”."),
    )
    presets = {key: preset["title"] for key, preset in defaults("presets").items()}
    algorithm.add_choice(
        "PRESET", tr("Or a preset"), presets, None, tr("A ready set of phrases, in place of your own.")
    )
    algorithm.add(
        QgsProcessingParameterString("NEGATIVE", tr("Rather than"), multiLine=True, optional=True),
        tr("What to tell it from, one phrase a line. Left empty, a neutral background is used."),
        advanced=True,
    )
    add_language(algorithm)
    things = {key: tr(thing["title"]) for key, thing in defaults("score")["things"].items()}
    algorithm.add_choice(
        "AMONG",
        tr("Rank among"),
        {"auto": tr("The thing that the phrases compare"), "all": tr("All places"), **things},
        "auto",
        tr("“Flat roof” rather than “pitched roof” ranks only buildings. The paper ranks all places."),
        advanced=True,
    )


def prompt_options(job: Job) -> dict[str, Any]:
    phrases = {"positive": job.lines("POSITIVE"), "negative": job.lines("NEGATIVE")}
    return {**phrases, **job.options("PRESET", "AMONG"), **language_options(job)}


def add_language(algorithm: Algorithm) -> None:
    """Add the language of the phrases: see `language_options`."""
    algorithm.add_choice(
        "LANGUAGE",
        tr("Language of the phrases"),
        {code: tr(language["name"]) for code, language in defaults("languages").items()},
        None,
        tr("Left empty, it is the language of QGIS. English phrases work with any of them."),
        advanced=True,
    )


def language_options(job: Job) -> dict[str, Any]:
    """Return the chosen language, or else that of QGIS, or else English."""
    own = re.split(r"[-_@]", QgsApplication.locale())[0]
    known = (code for code, it in defaults("languages").items() if own in (code, *it.get("aliases", ())))
    return {"language": job.value("LANGUAGE") or next(known, "en")}


def extent_options(job: Job) -> dict[str, Any]:
    """The parameter EXTENT, in whichever CRS it was drawn."""
    if not job.parameters.get("EXTENT"):
        return {}
    box = job.algorithm.parameterAsExtent(job.parameters, "EXTENT", job.context)
    crs = job.algorithm.parameterAsExtentCrs(job.parameters, "EXTENT", job.context)
    corners = box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum()
    return {"extent": corners, "extent_crs": crs_text(crs)}


def add_grid(algorithm: Algorithm) -> None:
    """How points become a raster: `GRID_OPTIONS`."""
    score = defaults("score")
    algorithm.add(
        QgsProcessingParameterNumber(
            "CELL_SIZE",
            tr("Cell size in metres"),
            Qgis.ProcessingNumberParameterType.Double,
            score["cell_size"],
            minValue=0.1,
        ),
        tr("A cloud has about one point a square metre, so smaller cells add no detail."),
        advanced=True,
    )
    add_points(algorithm, score["surfaces"])


def add_points(algorithm: Algorithm, surfaces: str) -> None:
    """SURFACES and LEVELS: which points count, by default those on `surfaces`, and which features."""
    score = defaults("score")
    algorithm.add_choice(
        "SURFACES",
        tr("Surfaces"),
        {key: tr(label) for key, label in score["surface_choices"].items()},
        surfaces,
        tr("Which points count: roofs and ground, only walls, or both."),
        advanced=True,
    )
    algorithm.add_choice(
        "LEVELS",
        tr("Sizes to compare"),
        {level: tr(label) for level, label in enumerate(score["level_choices"])},
        None,
        tr("Regions suit objects, such as trees. Whole views suit the character of a district."),
        advanced=True,
        multiple=True,
    )
