"""Reading examples whose field names a class or an option."""

from collections.abc import Sequence

import numpy as np

from opencity.analysis.labels.class_names import ClassNames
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
    numbers = ClassNames(names).labels(layer, field)
    rows = np.flatnonzero(numbers >= 0)
    if len(layer) and not len(rows):
        remedy = f"Choose the field that holds one of: {', '.join(names)}."
        raise OpenCityError(f"{layer.path}, field {field}", "it is empty in every row", remedy)
    places = Places(str(layer.path), layer.title, layer.shapes_in(cloud.frame)[rows], ())
    return Choices(places, numbers[rows]) if len(rows) else None
