"""The command that spreads counts over buildings, parcels or a grid, and its options."""

from __future__ import annotations

from .. import Command, Option
from .layers import CLOUD, NEW_LAYER
from .measuring import FIELD, LABEL_READING

WEIGHTS = Option(
    "weights",
    "choice",
    "Spread by",
    "The default suits residents and dwellings. For jobs or energy use, choose floor area.",
    "auto",
    choices={
        "auto": "Floor area that looks residential, learnt from the totals if that helps",
        "homes": "Floor area that looks residential",
        "floor-area": "Floor area of all buildings",
        "area": "The targets' area",
    },
)
SHARE = Option(
    "share",
    "choice",
    "The targets get",
    "Choose the part where a zone has buildings outside the targets. What they do not get is reported.",
    "auto",
    choices={
        "auto": "The whole count, less the share of those that were not seen",
        "whole": "The whole count, even if some were not seen",
        "part": "The part of the count for the buildings on them",
    },
    advanced=True,
)
TARGETS_ARE = Option(
    "targets_are",
    "choice",
    "The targets are",
    "A building counts whole, even under trees. A parcel or a cell counts by the roofs that are seen on it.",
    "auto",
    choices={"auto": "Find out from the cloud", "buildings": "Buildings", "areas": "Parcels or cells"},
    advanced=True,
)
COUNTED = Option(
    "quantity",
    "choice",
    "The values are",
    "A density is multiplied by its zone's area. Other rates, shares and means cannot be spread.",
    "auto",
    choices={
        "auto": "Counts, unless the field's name is that of a rate",
        "total": "Counts, whatever the name",
        "density": "Counts per km²",
    },
    advanced=True,
)
_READING = tuple(
    option.but(parent=option.parent and "ZONES")
    for option in LABEL_READING
    if option.name not in ("kind", "per_km2")
)

COMMANDS = {
    "disaggregate": Command(
        "Spread each zone's count over buildings, parcels or a grid, and keep every zone's total.",
        (
            CLOUD,
            Option(
                "zones",
                "polygons",
                "Zones with counts",
                "Polygons such as census areas, in any CRS.",
                required=True,
                flags=(),
            ),
            FIELD.but(
                label="Field with the count",
                help="A number that adds up, such as residents. It may be a column of a table.",
                required=True,
                parent="ZONES",
                in_dialog="optional",
            ),
            Option(
                "targets",
                "layer",
                "Buildings, parcels or a grid",
                "Polygons or address points, in any CRS. With none, the buildings are found in the cloud.",
                flags=(),
            ),
            Option(
                "floors",
                "field",
                "Field with the floors",
                "A field of the targets. Where it is empty or 0, any heights of the cloud are used.",
                parent="TARGETS",
            ),
            Option(
                "height",
                "field",
                "Or with the height in metres",
                "A field of the targets, with the buildings' height above the ground.",
                advanced=True,
                parent="TARGETS",
            ),
            WEIGHTS,
            Option(
                "whole_numbers",
                "flag",
                "Whole numbers",
                "The estimates are rounded so that each zone's total is still kept.",
            ),
            SHARE,
            TARGETS_ARE,
            COUNTED,
            *_READING,
            NEW_LAYER.but(label="Estimates", help="A copy of the targets with the column estimate."),
            Option(
                "balance",
                "new layer",
                "Balance by zone",
                "A copy of the zones with the columns placed, unplaced and reason.",
                in_dialog="skipped",
            ),
        ),
    ),
}
