"""Keeping another installation's PROJ and GDAL data away from the libraries that bring their own."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

_VARIABLES = ("PROJ_LIB", "PROJ_DATA", "GDAL_DATA", "GDAL_DRIVER_PATH")


@contextmanager
def own_proj_data() -> Iterator[None]:
    """Hide the variables that PostGIS, OSGeo4W or conda set for their own PROJ and GDAL.

    rasterio's wheel obeys them, and then cannot read the database of another PROJ version. A rasterio that
    brings no data, such as conda's, needs them and keeps them.
    """
    foreign = {name: os.environ[name] for name in _VARIABLES if name in os.environ}
    own = _wheel_data() if foreign else None
    if own is None:
        yield
        return
    for name in foreign:
        os.environ.pop(name, None)
    try:
        if "rasterio" in sys.modules:  # It read the variables when it was imported.
            sys.modules["rasterio"].env.set_proj_data_search_path(str(own))
        yield
    finally:
        os.environ.update(foreign)


def _wheel_data() -> Path | None:
    spec = find_spec("rasterio")
    folder = Path(spec.origin).with_name("proj_data") if spec and spec.origin else None
    return folder if folder and folder.is_dir() else None
