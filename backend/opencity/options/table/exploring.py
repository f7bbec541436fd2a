"""The options of the commands that show or export what a cloud holds."""

from __future__ import annotations

from .. import Command, Option
from .asking import (
    ALL_SURFACES,
    AT_CRS,
    LEVELS,
    PHRASES,
    SURFACES,
)
from .building import MOVED_SOURCE
from .layers import (
    CLOUD,
    ENCODING,
    HTML,
    LAYER,
    LAYER_CRS,
    NEW_LAYER,
    NEW_RASTER,
    RADIUS,
    VECTOR,
)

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

COMMANDS = {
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
}
