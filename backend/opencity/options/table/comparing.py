"""The command that compares two dates, and its options."""

from __future__ import annotations

from .. import Command, Option
from .asking import LANGUAGE
from .finding import MIN_AREA, QUESTION, SHEET_COUNT, USUAL_THRESHOLD
from .layers import AREA, CLOUD, ENCODING, HTML, LAYER_CRS, NEW_LAYER

CHANGE_THRESHOLD = Option(
    "threshold",
    "number",
    "Minimum confidence",
    "Lower lists more, and is wrong more often.",
    USUAL_THRESHOLD,
    (0.01, 0.99),
)

COMMANDS = {
    "change": Command(
        "Outline what has changed between two clouds of one place, or between a register and a cloud.",
        (
            Option(
                "before",
                "cloud or layer",
                "Earlier cloud",
                "The earlier cloud. Or a register: a layer of polygons, such as the buildings on record.",
                required=True,
                flags=(),
                parameter=None,
            ),
            CLOUD.but(
                name="before",
                label="Earlier cloud",
                help="The folder NAME.opencity of the earlier flight.",
                required=False,
                in_dialog="only",
            ),
            Option(
                "register",
                "polygons",
                "Or a register of buildings",
                "The buildings on record. You get leads for a visit: those that it lacks, and those that are "
                "gone.",
                in_dialog="only",
            ),
            CLOUD.but(
                name="after", label="Later cloud", help="The folder NAME.opencity of the later flight."
            ),
            QUESTION[0].but(
                help="The thing that may have appeared or disappeared, such as “building”. With none, land "
                "cover is compared, or a register's buildings."
            ),
            QUESTION[3],
            LANGUAGE,
            CHANGE_THRESHOLD,
            MIN_AREA.but(help="Smaller changes are left out."),
            AREA,
            Option(
                "key",
                "field",
                "Field that names the register's rows",
                "A row that is gone has its value in the column register_id. By default that is its number.",
                advanced=True,
                parent="REGISTER",
            ),
            Option(
                "ignore_heights",
                "flag",
                "Ignore heights",
                "Choose this where a surface model is not from the same date as its orthophoto.",
                advanced=True,
            ),
            ENCODING,
            LAYER_CRS,
            SHEET_COUNT.but(label="Changes on the sheet"),
            *(
                Option(
                    f"{name}_source",
                    "source",
                    f"{word.title()} mesh or orthophoto, if it has moved",
                    f"Where the {word} cloud's source is now, for the sheet.",
                    advanced=True,
                )
                for name, word in (("before", "earlier"), ("after", "later"))
            ),
            NEW_LAYER.but(
                label="Changes",
                help="A polygon for each change: .gpkg, .geojson, .fgb or .shp, or as a list .xlsx or .csv.",
            ),
            Option(
                "sheet",
                "new file",
                "Sheet of images",
                "A page that shows each change before and after.",
                suffixes=HTML.suffixes,
                in_dialog="skipped",
            ),
        ),
    ),
}
