"""Reading examples whose field names a class or an option."""

from collections.abc import Sequence

import numpy as np

from opencity.analysis.labels.spelling import folded
from opencity.cloud.reader import StoredCloud
from opencity.errors import OpenCityError
from opencity.io.layers import read_layer
from opencity.io.outputs import PathLike
from opencity.scoring.choices import Choices
from opencity.scoring.places import Places


def read_choices(
    cloud: StoredCloud, examples: PathLike | None, field: str | None, names: Sequence[str]
) -> Choices | None:
    """Return the rows of `examples` in which `field` holds one of `names`, or None if there are no rows."""
    if bool(examples) != bool(field):
        raise OpenCityError("--examples", "they go with --field", "Give both, or neither.")
    if not (examples and field):
        return None
    layer = read_layer(examples, fields=[field])
    numbers = {folded(name): number for number, name in enumerate(names)}
    given = [folded(cell) for cell in layer.table[field]]
    for row, name in zip(layer.row_numbers, given, strict=True):
        if name and name not in numbers:
            cause = f"{name!r} in row {row} is none of the options"
            raise OpenCityError(f"{layer.path}, field {field}", cause, f"Write one of: {', '.join(names)}.")
    if given and not any(given):
        remedy = f"Choose the field that holds one of: {', '.join(names)}."
        raise OpenCityError(f"{layer.path}, field {field}", "it is empty in every row", remedy)
    rows = [row for row, name in enumerate(given) if name]
    places = Places(str(layer.path), layer.title, layer.shapes_in(cloud.frame)[rows], ())
    return Choices(places, np.array([numbers[given[row]] for row in rows])) if rows else None
