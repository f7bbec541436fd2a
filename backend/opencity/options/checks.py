"""Checking a value against its option, and converting loose input to what the engine takes."""

import math
import os
import re
import sys
from collections.abc import Iterable
from numbers import Real
from pathlib import Path
from typing import Any

from opencity.errors import OpenCityError
from opencity.options import Option

NUMBER_LISTS = {
    "position": ((2,), "X,Y"),
    "offset": ((3,), "X,Y,Z"),
    "extent": ((4,), "XMIN,YMIN,XMAX,YMAX"),
    "bands": ((1, 3), "R,G,B"),
}
"""These kinds of option hold several numbers: how many, and what they mean."""
SOURCE_NAMES = "source", "ground", "surface"
"""These options may be URLs."""
_FILE_KINDS = "cloud", "raster", "layer", "polygons", "table", "photo", "trained model", "question"


def checked(option: Option, value: Any) -> Any:
    """Return `value` in its plain form, or refuse it. An option that takes many values also takes one."""
    if not option.many:
        return _checked_one(option, value)
    is_one = isinstance(value, str | os.PathLike) or not isinstance(value, Iterable)
    values = [value] if is_one else list(value)
    if option.kind == "position" and values and isinstance(values[0], Real):
        values = [values]
    return [_checked_one(option, each) for each in values]


def kind_for(option: Option, value: Any) -> str:
    """Return the option's kind. Where it takes a cloud or a layer, `value` decides."""
    if option.kind != "cloud or layer":
        return option.kind
    if not isinstance(value, str | os.PathLike):
        return "polygons"
    path = Path(value)
    is_named_so = path.suffix.lower() == ".opencity" or path.name.lower() == "cloud.json"
    return "cloud" if is_named_so or os.path.lexists(path / "cloud.json") else "polygons"


def _checked_one(option: Option, value: Any) -> Any:
    if option.kind in ("integer", "number", "band"):
        return _number(option, value)
    if option.kind in NUMBER_LISTS:
        return _numbers(option, value)
    is_file = (kind_for(option, value) in _FILE_KINDS or option.is_output) and option.name not in SOURCE_NAMES
    if is_file and isinstance(value, str) and re.match(r"(?i)\s*https?://", value):
        # It is not quoted, since it may hold a token.
        raise OpenCityError(option.flag, "a URL cannot be given here", "Name a file on disk.")
    if option.kind == "crs":
        return _crs(option, value)
    if option.name == "prefix" and not value.strip():
        raise OpenCityError(option.flag, "it is empty", "Give the new columns a name, such as score.")
    if option.kind == "model":
        return os.fspath(value)
    if option.kind == "choice" and value not in list(option.choices or ()):
        choices = ", ".join(map(str, option.choices or ()))
        raise OpenCityError(option.flag, f"{value!r} is unknown", f"Choose among {choices}.")
    if option.kind in ("text", "field", "loose choice") and not isinstance(value, str) and option.many:
        raise OpenCityError(option.flag, f"{value!r} is not text", "Put it in quotes.")
    return value


def _number(option: Option, value: Any) -> float:
    is_whole = option.kind != "number"
    least, most = option.limits or (-math.inf, math.inf)
    remedy = f"Choose a {'whole ' * is_whole}number" + (
        f" from {least:,} to {most:,}." if option.limits else "."
    )
    if not isinstance(value, Real):
        raise OpenCityError(option.flag, f"{value!r} is not a number", remedy)
    number = float(value)
    if not least <= number <= most or (is_whole and not number.is_integer()):
        raise OpenCityError(option.flag, f"{number:g} is out of range", remedy)
    return int(number) if is_whole else number


def _numbers(option: Option, value: Any) -> tuple[float, ...]:
    """Text has commas between the numbers. A shapely point is a position, and any shape has an extent."""
    counts, meaning = NUMBER_LISTS[option.kind]
    if option.kind == "extent":
        value = getattr(value, "total_bounds", getattr(value, "bounds", value))
    elif option.kind == "position" and hasattr(value, "x"):
        value = value.x, value.y
    try:
        parts = list(map(float, value.split(",")) if isinstance(value, str) else value)
    except (TypeError, ValueError):
        parts = [value]
    least = 1 if option.kind == "bands" else -sys.float_info.max
    if len(parts) not in counts or not all(
        isinstance(part, Real) and least <= float(part) < math.inf for part in parts
    ):
        cause = f"{value!r} is not {' or '.join(map(str, counts))} numbers" + ", counted from 1" * (
            least == 1
        )
        raise OpenCityError(option.flag, cause, f"Give {meaning}, with a point for decimals.")
    return tuple(
        int(part) if option.kind == "bands" or isinstance(part, int) else float(part) for part in parts
    )


def _crs(option: Option, value: Any) -> str:
    """Text stays as it is, since a cloud records it. A code or an object becomes text."""
    if isinstance(value, str):
        return value
    import pyproj

    try:
        return pyproj.CRS.from_user_input(value).to_string()
    except pyproj.exceptions.CRSError as error:
        raise OpenCityError(option.flag, f"{value!r} is not a CRS", "Give a code such as 25832.") from error
