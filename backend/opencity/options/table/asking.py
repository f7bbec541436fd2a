"""The commands that put a question to a cloud, and their options."""

from __future__ import annotations

from .. import Command, Option, packaged
from .building import MOVED_SOURCE
from .layers import (
    AREA,
    CLOUD,
    ENCODING,
    EXTENT,
    EXTENT_CRS,
    GEOTIFF,
    HTML,
    LAYER,
    LAYER_CRS,
    NEW_LAYER,
    NEW_RASTER,
    RADIUS,
    VECTOR,
)
from .measuring import FIELD, LABEL_READING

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
COUNT = Option(
    "count",
    "integer",
    "Number of best and of worst places",
    "With 5, the page shows the five best and the five worst.",
    5,
    (1, 50),
)
VIEWS = Option(
    "views",
    "integer",
    "Images of each place",
    "The views with the highest and the lowest score come first.",
    4,
    (2, 12),
    advanced=True,
)
SIZE = Option(
    "size",
    "number",
    "Width of a place in metres",
    "The width of the squares that are ranked, and of what counts round a point or line.",
    10.0,
    (4, 200),
    advanced=True,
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
MAX_PICTURES = Option(
    "max_pictures",
    "integer",
    "Most images to send",
    "If more are needed, none is sent. So 0 only counts them.",
    500,
    (0, 1_000_000),
)
CONCURRENCY = Option(
    "concurrency",
    "integer",
    "Requests at once",
    "Choose 1 for a server on this computer.",
    4,
    (1, 64),
    advanced=True,
)
TIMEOUT = Option(
    "timeout",
    "number",
    "Timeout in seconds",
    "After that the image is sent again.",
    120,
    (0.1, 3600),
    advanced=True,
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
    "explain": Command(
        "Show the views behind a score, for chosen places or for a phrase's best and worst, on an HTML page.",
        (
            CLOUD,
            *PHRASES,
            Option(
                "features",
                "layer",
                "Only these features",
                "The page shows these polygons, lines or points, and not the best and worst places.",
            ),
            Option(
                "label",
                "field",
                "Label field",
                "The field that names each feature on the page, such as its address.",
                parent="FEATURES",
            ),
            Option(
                "at",
                "position",
                "Or this place",
                "A position to show. In the dialog, press the button and click the map.",
                many=True,
            ),
            AT_CRS,
            ENCODING,
            LAYER_CRS,
            COUNT,
            VIEWS,
            SIZE,
            *MOVED_SOURCE,
            SURFACES,
            LEVELS,
            NEW_LAYER.but(
                kind="new file",
                label="Page of views",
                help="One HTML file that holds its images.",
                suffixes=HTML.suffixes,
            ),
            Option(
                "places",
                "new outlines",
                "Places on the page",
                "Their outlines, to find them on the map: a GeoPackage or shapefile.",
                suffixes=(".gpkg", ".shp", ".fgb"),
            ),
        ),
    ),
    "export_points": Command(
        "Write the cloud's points with their colours, and a phrase's scores, as LAZ or LAS.",
        (
            CLOUD,
            *PHRASES,
            ALL_SURFACES,
            LEVELS,
            NEW_RASTER.but(
                kind="new points",
                label="Point cloud",
                help="A LAZ or LAS file. Its style is saved beside it.",
                suffixes=(".laz", ".las"),
            ),
        ),
    ),
    "embed": Command(
        "Write each feature's embedding as GeoParquet, for clustering or for models of your own.",
        (
            CLOUD,
            VECTOR,
            LAYER,
            ENCODING,
            LAYER_CRS,
            RADIUS,
            LEVELS,
            NEW_LAYER.but(
                kind="new file",
                label="Embeddings",
                help="A GeoParquet file with the layer's rows and a column of embeddings.",
                suffixes=(".parquet", ".geoparquet"),
            ),
        ),
    ),
    "rate": Command(
        "Send each view to a chat model that you name, and map its ratings from 0 to 10.",
        (
            CLOUD,
            Option(
                "question",
                "text",
                "Question",
                "Such as “How green is this area?” The request for a number from 0 to 10 is added to it.",
                flags=("-q", "--question"),
            ),
            PRESET.but(
                help="The paper's questions.",
                choices={key: _PRESETS[key]["title"] for key in packaged("rate")["presets"]},
            ),
            Option(
                "endpoint",
                "text",
                "Server URL",
                "An OpenAI-compatible endpoint, such as http://localhost:8000/v1. Its key is read from "
                f"{packaged('rate')['key_variable']}.",
                required=True,
            ),
            Option(
                "model",
                "text",
                "Model",
                "The name of a model on that server that takes images.",
                required=True,
            ),
            Option(
                "authentication",
                "authentication",
                "API key",
                "Press +, choose Basic authentication, and type the key as the password, with any user name.",
                in_dialog="only",
            ),
            MAX_PICTURES,
            CONCURRENCY,
            Option(
                "per_minute",
                "number",
                "Most requests per minute",
                "By default only the server's limit holds.",
                limits=(0.1, 1_000_000),
                advanced=True,
            ),
            TIMEOUT,
            Option(
                "temperature",
                "number",
                "Temperature",
                "0 gives the likeliest answer. Some models refuse any. By default it is the server's.",
                limits=(0, 2),
                advanced=True,
            ),
            EXTENT,
            EXTENT_CRS,
            AREA,
            Option(
                "truth",
                "layer",
                "Known values",
                "Three values that are typical of this layer tell the model what 3, 6 and 9 mean.",
                advanced=True,
                parameter="INPUT",
            ),
            FIELD.but(advanced=True),
            Option(
                "unit", "text", "Unit of the known values", "Such as euros, or people per km².", advanced=True
            ),
            *(option.but(advanced=True) for option in LABEL_READING),
            CELL_SIZE,
            SURFACES,
            *MOVED_SOURCE,
            NEW_RASTER.but(
                label="Rating", help="A GeoTIFF of ratings from 0 to 10. Its style is saved beside it."
            ),
        ),
    ),
}
