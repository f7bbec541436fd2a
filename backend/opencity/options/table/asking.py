"""The options of the commands that map a cloud, and those that every question shares."""

from __future__ import annotations

from .. import Command, Option, packaged
from .layers import (
    CLOUD,
    ENCODING,
    LAYER_CRS,
    NEW_RASTER,
    RADIUS,
)

_PRESETS = packaged("presets")
LANGUAGE = Option(
    "language",
    "loose choice",
    "Language of the phrases",
    "By default it is that of QGIS or the system. English phrases work with any of them.",
    choices={code: language["name"] for code, language in packaged("languages").items()},
    advanced=True,
)
AMONG = Option(
    "among",
    "choice",
    "Rank among",
    "“Flat roof” rather than “pitched roof” ranks only buildings. All places gives the paper's plain "
    "equation 2.",
    "auto",
    choices={
        "auto": "The thing that the phrases compare",
        "all": "All places",
        **{key: thing["title"] for key, thing in packaged("vocabulary")["things"].items()},
    },
    advanced=True,
)
PRESET = Option(
    "preset",
    "loose choice",
    "Or a preset",
    "A ready set of phrases, in place of your own.",
    choices={
        key: f"No clear skill: {preset['title']}" if "no_skill" in preset else preset["title"]
        for key, preset in _PRESETS.items()
    },
)
PHRASES = (
    Option(
        "positive",
        "text",
        "Look for",
        "The phrases to find. Name what can be seen from the air, such as “flat roof”.",
        many=True,
        flags=("-p", "--positive"),
    ),
    PRESET,
    Option(
        "negative",
        "text",
        "Rather than",
        "The phrases to tell it from. By default they are a neutral background.",
        many=True,
        flags=("-n", "--negative"),
        advanced=True,
    ),
    LANGUAGE,
    AMONG,
)
CELL_SIZE = Option(
    "cell_size",
    "number",
    "Cell size in metres",
    "A cloud has about one point per m², so smaller cells add no detail.",
    1.0,
    (0.1, 10_000),
    advanced=True,
)
SURFACES = Option(
    "surfaces",
    "choice",
    "Surfaces",
    "Which points count: roofs and ground, only walls, or both.",
    "top",
    choices={"top": "Seen from above", "facades": "Facades", "all": "All surfaces"},
    advanced=True,
)
ALL_SURFACES = SURFACES.but(default="all")
LEVELS = Option(
    "levels",
    "choice",
    "Levels",
    "Regions (1 to 3) suit objects, such as trees. Whole views (0) suit the character of a district. "
    "Level 4 needs a build with footprints.",
    choices=dict(enumerate(("Whole view", "Large regions", "Medium regions", "Small regions", "Footprints"))),
    many=True,
    advanced=True,
)
AT_CRS = Option(
    "at_crs", "crs", "Position CRS", "The positions' CRS, if it is not that of the results.", parameter=None
)
EXAMPLE_RADIUS = RADIUS.but(default=2.0)
CLASS_EXAMPLES = (
    Option("examples", "layer", "Examples", "Points or polygons with a class, best where the map is wrong."),
    Option(
        "field",
        "field",
        "Field with their class",
        "It holds the name of a class in each row.",
        parent="EXAMPLES",
    ),
)

COMMANDS = {
    "coverage": Command(
        "Map how many views saw each place of a cloud.",
        (
            CLOUD,
            CELL_SIZE,
            SURFACES,
            NEW_RASTER.but(label="Coverage", help="A GeoTIFF with each cell's number of views."),
        ),
    ),
    "score": Command(
        "Map how much each place looks like a phrase.",
        (CLOUD, *PHRASES, CELL_SIZE, SURFACES, LEVELS, NEW_RASTER),
    ),
    "classify": Command(
        "Map land cover, or which of your own classes each place looks most like.",
        (
            CLOUD,
            Option(
                "preset",
                "loose choice",
                "Ready classes",
                "Land cover has building, sealed, tree, low vegetation, bare ground and water.",
                choices={"land-cover": "Land cover"},
            ),
            Option(
                "classes",
                "text",
                "Or your own classes",
                "Two or more phrases, one for each class. “green: tree; grass” makes one class of several "
                "things, and “green #2e8b57: tree; grass” gives it a colour.",
                many=True,
                flags=("-c", "--classes"),
            ),
            *CLASS_EXAMPLES,
            ENCODING,
            LAYER_CRS,
            LANGUAGE,
            CELL_SIZE,
            SURFACES,
            LEVELS,
            NEW_RASTER.but(label="Classified raster"),
        ),
    ),
    "similar": Command(
        "Map the places that look like an example: a position, some features or a photo.",
        (
            CLOUD,
            Option(
                "at",
                "position",
                "Like this place",
                "The middle of an example. In the dialog, press the button and click the map.",
                many=True,
            ),
            Option(
                "features", "layer", "Like these features", "Polygons, lines or points, each one an example."
            ),
            Option(
                "photo",
                "photo",
                "Like this photo",
                "Crop it to its subject. Sharp aerial images work best. It stays on this computer.",
                many=True,
            ),
            Option(
                "not_at",
                "position",
                "But not like this place",
                "A counter-example: a place that was found, and should not have been.",
                many=True,
            ),
            Option(
                "not_features", "layer", "Not like these features", "Several counter-examples.", advanced=True
            ),
            Option(
                "not_photo",
                "photo",
                "Not like this photo",
                "A photo as a counter-example.",
                many=True,
                advanced=True,
            ),
            AT_CRS,
            ENCODING,
            LAYER_CRS,
            EXAMPLE_RADIUS,
            CELL_SIZE,
            SURFACES,
            LEVELS,
            NEW_RASTER.but(label="Similarity"),
        ),
    ),
}
