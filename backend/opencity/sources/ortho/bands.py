"""Which of a raster's bands make the image."""

import re
import unicodedata
from collections.abc import Sequence

RGB = ("red", "green", "blue")
GREY_TYPES = ("uint8", "uint16")
"""One band of any other type holds measurements, such as heights, unless the user chooses it."""

_OTHER_LIGHT = re.compile(
    r"\b(n|[nc]?ir|pir|swir|lwir|tir|re|uv|pan|panchromatic|coastal|yellow|thermal)\b|infra|edge"
)
_COLOURS = {
    "red": re.compile(r"^r$|\b(red|rot|rouge|rojo|rood|rosso|vermelho)\b"),
    "green": re.compile(r"^g$|\b(green|grun|gruen|vert|verde|groen)\b"),
    "blue": re.compile(r"^b$|\b(blue|blau|bleu|azul|blauw|blu)\b"),
}


def picture_bands(colours: Sequence[str], descriptions: Sequence[str | None], dtype: str) -> tuple[int, ...]:
    """Return red, green and blue, or the one band of a palette or grey image, or none. They count from 1.

    `colours` are GDAL's colour interpretations. A description outranks them, since GDAL calls any three
    bands of bytes red, green and blue. Bands that nothing names are taken in their order.
    """
    if dtype.startswith("complex"):
        return ()
    if colours[0] == "palette":
        return (1,)
    if sum(colour != "alpha" for colour in colours) == 1:
        return (1,) if dtype in GREY_TYPES else ()
    described = [_light(description or "") for description in descriptions]
    lights = [light or _light(colour) for light, colour in zip(described, colours, strict=True)]
    if all(colour in lights for colour in RGB):
        return tuple((described if colour in described else lights).index(colour) + 1 for colour in RGB)
    in_order = len(colours) >= 3 and all(
        lights[index] == colour or (colour not in lights and not lights[index] and _is_plain(index, text))
        for index, (colour, text) in enumerate(zip(RGB, descriptions, strict=False))
    )
    return (1, 2, 3) if in_order else ()


def _light(description: str) -> str | None:
    """Return `red`, `green`, `blue` or `other` for a description such as "B4 (Red)", or None."""
    plain = unicodedata.normalize("NFKD", description).encode("ascii", "ignore").decode()
    words = " ".join(re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", plain).lower()))
    if re.fullmatch(r"[a-z]\W*\d+", plain, re.IGNORECASE):  # "B4" is band 4, and not blue.
        return None
    if _OTHER_LIGHT.search(words):
        return "other"
    named = [colour for colour, pattern in _COLOURS.items() if pattern.search(words)]
    return named[0] if len(named) == 1 else None


def _is_plain(index: int, description: str | None) -> bool:
    """Return whether a description tells no more than the band's own number, as "Band 2" does."""
    return not description or str(index + 1) in re.findall(r"[1-9]\d*", description)
