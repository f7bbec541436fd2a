"""The options that name clouds, layers, rasters and outputs, which many commands share.

QGIS reads the layers of a dialog itself, so it knows their names, CRS and encoding.
"""

from __future__ import annotations

from .. import Option

GEOTIFF = (".tif", ".tiff")
ANY_GEOMETRY = "Polygons, lines or points, in any CRS."
VECTOR = Option("vector", "layer", "Input layer", ANY_GEOMETRY, required=True, flags=(), parameter="INPUT")
LAYER = Option(
    "layer", "text", "Layer name", "The layer to read, where the file holds several.", parameter=None
)
ENCODING = Option(
    "encoding",
    "encoding",
    "Encoding",
    "The encoding of text that is not UTF-8, such as cp1252.",
    parameter=None,
)
LAYER_CRS = Option(
    "layer_crs",
    "crs",
    "Layer CRS",
    "The CRS of the main or only layer, and of any other layer that states none.",
    parameter=None,
)
AREA = Option(
    "area",
    "polygons",
    "Area of interest",
    "Only what lies in these polygons, such as a district.",
    advanced=True,
)
EXTENT = Option("extent", "extent", "Extent", "Only this extent. Try a small part of a large city first.")
EXTENT_CRS = Option(
    "extent_crs", "crs", "Extent CRS", "The extent's CRS, if it is not that of the results.", parameter=None
)
CLOUD = Option(
    "cloud", "cloud", "Cloud", "The folder NAME.opencity that a build made.", required=True, flags=()
)
NEW_RASTER = Option(
    "output",
    "new raster",
    "Score",
    "A GeoTIFF. Its style is saved beside it.",
    required=True,
    flags=("-o", "--output"),
    suffixes=GEOTIFF,
)
NEW_LAYER = NEW_RASTER.but(kind="new layer", suffixes=())
RADIUS = Option(
    "radius",
    "number",
    "Buffer distance in metres",
    "What lies this near to a point or a line belongs to it.",
    3.0,
    (1, 100),
    advanced=True,
)
RASTER = Option(
    "raster", "raster", "Score raster", "A score raster, or any other raster file.", required=True, flags=()
)
BAND = Option(
    "band",
    "band",
    "Band",
    "In a score raster, 1 is the score, 2 its percentile and 3 the number of views.",
    1,
    advanced=True,
    parent="RASTER",
)
PREFIX = Option(
    "prefix",
    "text",
    "Output column prefix",
    "With “tree” the columns are tree_mean, tree_min and so on. Existing columns are never replaced.",
    "score",
    advanced=True,
)
HTML = Option(
    "html",
    "new file",
    "Report",
    "A page with the figures and plots. By default it lies beside the JSON.",
    suffixes=(".html", ".htm"),
    parameter="REPORT",
    in_dialog="required",
)
FIGURES = Option(
    "report",
    "new file",
    "Figures as JSON",
    "The report's figures, for other programs.",
    suffixes=(".json",),
    in_dialog="skipped",
)
SEED = Option(
    "seed",
    "integer",
    "Random seed",
    "The same number gives the same result.",
    0,
    (0, 2**31 - 1),
    advanced=True,
)
