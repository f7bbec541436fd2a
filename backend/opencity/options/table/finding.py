"""The options of `find` and `ask`."""

from __future__ import annotations

from .. import Command, Option
from .asking import (
    LANGUAGE,
    PHRASES,
)
from .building import MOVED_SOURCE
from .layers import (
    CLOUD,
    ENCODING,
    GEOTIFF,
    HTML,
    LAYER,
    LAYER_CRS,
    NEW_LAYER,
    RADIUS,
    VECTOR,
)

USUAL_THRESHOLD = 0.5
MIN_AREA = Option(
    "min_area", "number", "Minimum area in m²", "Smaller finds are left out.", 5.0, (0, 1_000_000_000)
)
SHEET_COUNT = Option(
    "sheet_count",
    "integer",
    "Finds on the sheet",
    "The surest this many are shown.",
    100,
    (1, 1000),
    advanced=True,
)
QUESTION = (
    PHRASES[0].but(help="The thing to find, such as “swimming pool”. Several phrases find any of them."),
    Option(
        "yes", "layer", "Examples", "Points or polygons on the thing, best where the phrase alone misses it."
    ),
    Option(
        "no", "layer", "Counter-examples", "Points or polygons on what was found, and should not have been."
    ),
    PHRASES[2].but(help="A find has to look more like the thing than like any of these phrases."),
    Option(
        "question",
        "question",
        "Or a saved question",
        "Its phrases, examples and threshold are used. New examples are added to them.",
        advanced=True,
    ),
    Option(
        "vocabulary",
        "vocabulary",
        "More vocabulary",
        "A text file with further things that the phrase competes with, one per line.",
        advanced=True,
    ),
    LANGUAGE,
)
_NEEDS_HEIGHTS = "The cloud must have heights."
CONDITIONS = tuple(
    Option(name, "number", label, f"{text} {_NEEDS_HEIGHTS}", limits=(0, most), advanced=True)
    for name, label, text, most in (
        ("min_height", "Higher than, in metres", "Only what is this high above the ground counts.", 1000),
        ("max_height", "Lower than, in metres", "Only what is this near to the ground counts.", 1000),
        ("min_slope", "Steeper than, in degrees", "Only surfaces that are this steep count.", 90),
        ("max_slope", "Flatter than, in degrees", "Only surfaces that are this level count.", 90),
    )
)
THRESHOLD = Option(
    "threshold",
    "number",
    "Minimum confidence",
    f"Lower finds more, and is wrong more often. By default it is {USUAL_THRESHOLD}, or that of the "
    "saved question.",
    limits=(0.01, 0.99),
)
CERTAINTY = Option(
    "certainty",
    "number",
    "Confidence needed for an answer",
    "Below this the answer is NULL. With 0.5 every feature that was seen gets yes or no.",
    0.8,
    (0.5, 0.99),
)
SAVE_QUESTION = Option(
    "save_question",
    "new file",
    "Saved question",
    "The phrases, examples and threshold are kept there, to put to another cloud.",
    suffixes=(".json",),
    in_dialog="skipped",
)

COMMANDS = {
    "find": Command(
        "Find a thing: polygons with their confidence, area and coordinates, or none.",
        (
            CLOUD,
            *QUESTION,
            THRESHOLD,
            *CONDITIONS,
            MIN_AREA,
            ENCODING,
            LAYER_CRS,
            SHEET_COUNT,
            *MOVED_SOURCE,
            NEW_LAYER.but(
                label="Finds",
                help="One polygon for each find: .gpkg, .geojson, .fgb or .shp, or as a list .xlsx or .csv.",
            ),
            Option(
                "raster",
                "new raster",
                "Raster of the finds",
                "Their confidence, as a GeoTIFF that is transparent elsewhere.",
                suffixes=GEOTIFF,
                in_dialog="skipped",
            ),
            Option(
                "sheet",
                "new file",
                "Sheet of images",
                "A page with a sharp image of each find, drawn from the source.",
                suffixes=HTML.suffixes,
                in_dialog="skipped",
            ),
            SAVE_QUESTION,
        ),
    ),
    "ask": Command(
        "Answer for each building or parcel: yes or no, or one of several options, and NULL where unsure.",
        (
            CLOUD,
            VECTOR.but(label="Buildings or parcels"),
            LAYER,
            QUESTION[0].but(help="The thing to look for anywhere on each feature, such as “solar panels”."),
            Option(
                "options",
                "text",
                "Or choose among",
                "Two or more phrases, such as “tiled roof” and “metal roof”. Each feature gets one.",
                many=True,
            ),
            QUESTION[1].but(help="Features that have the thing, or points on it."),
            QUESTION[2].but(help="Features that do not have it, or points on what is mistaken for it."),
            *QUESTION[3:],
            *CONDITIONS,
            Option(
                "examples",
                "layer",
                "Examples of the options",
                "Features whose right option is known.",
                advanced=True,
            ),
            Option(
                "field",
                "field",
                "Field with their option",
                "It holds one of the options in each row.",
                advanced=True,
                parent="EXAMPLES",
            ),
            CERTAINTY,
            RADIUS,
            ENCODING,
            LAYER_CRS,
            NEW_LAYER.but(label="Answers", help="A copy with the columns answer and confidence."),
            SAVE_QUESTION,
        ),
    ),
}
