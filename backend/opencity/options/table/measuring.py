"""The commands that measure a raster or hold it against known values, and their options."""

from __future__ import annotations

from .. import Command, Option
from .layers import (
    AREA,
    BAND,
    ENCODING,
    FIGURES,
    HTML,
    LAYER,
    LAYER_CRS,
    NEW_LAYER,
    NEW_RASTER,
    PREFIX,
    RASTER,
    SEED,
    VECTOR,
)

FIELD = Option(
    "field",
    "field",
    "Field with the known values",
    "Numbers or dates. Empty rows are left out.",
    parent="INPUT",
)
KIND = Option(
    "kind",
    "choice",
    "The values are",
    "Choose categories where numbers are only codes, such as 1 for housing and 2 for trade.",
    "auto",
    choices={"auto": "Find out from the values", "number": "Numbers or dates", "category": "Categories"},
    advanced=True,
)
LABEL_READING = (
    Option(
        "unknown",
        "code",
        "Codes for unknown",
        "Values that mean no value, such as 9999, 0 or unsure.",
        many=True,
    ),
    Option(
        "per_km2",
        "flag",
        "Divide counts by each polygon's area",
        "It turns a population into people per km². An image shows density, not a district's size.",
    ),
    Option(
        "table",
        "table",
        "Table with the known values",
        "A CSV file, sheet or layer that holds the field. It is joined by a key, which keeps its "
        "leading zeros.",
        advanced=True,
    ),
    Option(
        "table_layer",
        "table layer",
        "Or a table of the project",
        "It is read as QGIS shows it, with its sheet, filter and encoding.",
        advanced=True,
        in_dialog="only",
    ),
    Option(
        "table_field",
        "text",
        "Table: column with the values",
        "Spell it as the table's header does.",
        advanced=True,
        in_dialog="only",
    ),
    Option(
        "key",
        "field",
        "Table: the layer's key",
        "The field whose codes the table has too.",
        advanced=True,
        parent="INPUT",
    ),
    Option(
        "table_key",
        "text",
        "Table: its key column",
        "Only if its name differs from the layer's key.",
        advanced=True,
    ),
    ENCODING.but(label="Table: encoding", parameter="", advanced=True),
    Option(
        "genuine",
        "code",
        "Genuine values",
        "Values, such as 0, that look like codes for unknown but are true.",
        many=True,
        advanced=True,
    ),
    KIND,
    Option(
        "decimal",
        "choice",
        "Decimal mark",
        "Only where numbers are stored as text and could be read either way, such as 1.234.",
        choices={"point": "1.5", "comma": "1,5"},
        advanced=True,
    ),
    LAYER_CRS,
)
BINS = Option(
    "bins",
    "integer",
    "Quantiles",
    "Scores and values are split into this many equally filled classes.",
    5,
    (2, 50),
    advanced=True,
)
SIGMA = Option(
    "sigma",
    "number",
    "Spread of an event in metres",
    "The standard deviation of the Gaussian that each event becomes.",
    50,
    (0.1, 100_000),
    advanced=True,
)
COMPARISON = (
    LAYER,
    *LABEL_READING,
    Option(
        "by",
        "choice",
        "Compare",
        "By feature each counts once, with its mean score. By cell, large features count for more.",
        choices={"feature": "By feature", "cell": "By cell"},
        advanced=True,
    ),
    AREA.but(help="Polygons that limit the comparison, such as the part that was surveyed."),
    BINS,
    BAND,
)

CHECKED_MAP = RASTER.but(
    label="Map to check", help="A raster of classes, such as land cover, or the confidence raster of a find."
)
COUNT = Option(
    "count",
    "integer",
    "Number of points",
    "About 150 give a common class to within 5 points. Half that margin takes four times as many.",
    150,
    (1, 100_000),
)
DESIGN_FIELDS = "sample", "stratum", "stratum_m2"
"""Points keep how they were drawn in these fields: on which map, in which of its classes, of what area."""
LABEL_FIELD = FIELD.but(
    label="Field with the labels",
    help="The class that the imagery shows at each point, or yes or no for a find. Empty rows are left out.",
    default="label",
)

COMMANDS = {
    "join": Command(
        "Add a raster's statistics, or the area and share of each class, to each feature of a layer.",
        (
            RASTER.but(label="Raster", help="A raster of scores or of classes, or any other raster file."),
            VECTOR.but(label="Parcels or other features"),
            LAYER,
            ENCODING,
            LAYER_CRS,
            PREFIX,
            BAND,
            NEW_LAYER.but(
                label="Joined layer",
                help="A copy with the new columns: .gpkg, .geojson, .fgb, .shp, .parquet, .csv or .xlsx.",
            ),
        ),
    ),
    "draw_sample": Command(
        "Draw random points to label from the imagery, with which a map's figures can be checked.",
        (
            CHECKED_MAP,
            COUNT,
            AREA.but(help="Draw only in these polygons, such as the town's boundary.", advanced=False),
            Option(
                "extend",
                "layer",
                "Sample to extend",
                "Earlier points on the same map. They are copied with their labels, and the new ones follow.",
            ),
            SEED,
            ENCODING,
            LAYER_CRS,
            NEW_LAYER.but(
                label="Points to check", help="A layer, such as .gpkg. Its form for QGIS is saved beside it."
            ),
        ),
    ),
    "estimate_area": Command(
        "Estimate each class's true share with a 95% interval, and the map's accuracy, from labelled points.",
        (
            CHECKED_MAP,
            VECTOR.but(label="Labelled points", help="Points that were drawn at random, in any CRS."),
            LAYER,
            LABEL_FIELD,
            AREA.but(help="Estimate only in these polygons, such as the town's boundary.", advanced=False),
            Option("zones", "polygons", "Zones", "Each group of these polygons gets its own figures too."),
            Option(
                "group_field",
                "field",
                "Field that groups the zones",
                "Zones with the same value, such as a district's name, are one group. Else each is its own.",
                parent="ZONES",
            ),
            Option(
                "sums",
                "text",
                "Sums of classes",
                "Classes to estimate together as well, such as “impervious = building + sealed”.",
                many=True,
                advanced=True,
            ),
            Option(
                "precision",
                "number",
                "Wanted margin in percentage points",
                "The report says how many more points it takes. By default it is 3, and for a rare find a "
                "quarter of its share.",
                limits=(0.001, 50),
                advanced=True,
            ),
            LABEL_READING[0].but(
                help="Further labels that mean unsure, such as shadow. Those points are left out.",
                advanced=True,
            ),
            ENCODING,
            LAYER_CRS,
            HTML.but(
                beside=("output", ".html"), help="A page for readers. By default it lies beside the JSON."
            ),
            FIGURES.but(name="output", required=True, flags=NEW_RASTER.flags),
        ),
    ),
    "evaluate": Command(
        "Measure how well a raster agrees with footprints, a field or events.",
        (
            RASTER,
            VECTOR.but(label="Ground truth"),
            FIELD.but(help="The true values. Leave it out for footprints or events."),
            Option(
                "positive",
                "text",
                "Category that high scores should mean",
                "For a field of categories: the one to tell from all the others.",
            ),
            Option(
                "events",
                "flag",
                "The points are events",
                "The truth is then their density. A field, if you name one, counts the events at each point.",
            ),
            *COMPARISON,
            SIGMA,
            Option(
                "same_units",
                "flag",
                "The raster is in the truth's units",
                "Its values are then not matched by quantiles. OpenCity's own estimates are recognised.",
                advanced=True,
            ),
            HTML.but(beside=("output", ".html")),
            FIGURES.but(name="output", required=True, flags=NEW_RASTER.flags),
        ),
    ),
    "calibrate": Command(
        "Turn scores into real units by matching their quantiles to those of reference values.",
        (
            RASTER,
            VECTOR.but(label="Reference values"),
            FIELD.but(required=True, in_dialog="optional"),
            *COMPARISON,
            NEW_RASTER.but(
                label="Calibrated raster", help="A GeoTIFF in the field's units, with its style beside it."
            ),
        ),
    ),
}
