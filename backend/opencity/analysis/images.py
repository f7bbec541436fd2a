"""Rendered views as images for a page, with outlines and a scale bar drawn on them."""

import io
import math

import numpy as np
import shapely
from PIL import Image, ImageDraw, ImageFont

from opencity.views.camera import Camera, Rendering

LINE = (255, 221, 0)
CASING = (0, 0, 0)
"""This lies under a line, so that it shows on any ground."""
NOTHING = (235, 238, 241)
_OVERSAMPLING = 3


def on_paper(picture: Rendering) -> np.ndarray:
    """Return RGB that is pale where nothing shows."""
    rgb = picture.rgb.copy()
    rgb[~picture.shown] = NOTHING
    return rgb


def jpeg(rgb: np.ndarray) -> bytes:
    """Encode an image (rows, columns, 3) so that thin coloured lines stay sharp."""
    with io.BytesIO() as file:
        Image.fromarray(rgb).save(file, "JPEG", quality=85, subsampling=0)
        return file.getvalue()


def with_outline(rgb: np.ndarray, camera: Camera, area: shapely.Geometry) -> np.ndarray:
    """Return a view from straight above with a smooth line round `area`, which is in the frame's metres.

    The line lies just outside, so that it hides nothing of a small thing.
    """
    image = Image.fromarray(rgb)
    pixel = 1 / camera.scale
    around = area.simplify(pixel / 2).buffer(3.5 * pixel, quad_segs=2)
    rings = map(shapely.get_coordinates, shapely.get_rings(shapely.get_parts(around)))
    lines = [camera.project(np.insert(ring, 2, 0, axis=1))[0] * _OVERSAMPLING for ring in rings]
    for colour, width in (CASING, 7), (LINE, 5):
        mask = Image.new("L", (camera.pixels * _OVERSAMPLING,) * 2)
        pen = ImageDraw.Draw(mask)
        for line in lines:
            pen.line(line.ravel().tolist(), 255, width * _OVERSAMPLING, "curve")
        image.paste(colour, mask=mask.reduce(_OVERSAMPLING))
    return np.asarray(image)


def with_scale_bar(rgb: np.ndarray, pixels_per_metre: float) -> np.ndarray:
    """Return a square image with a bar of a round length in its lower left corner."""
    side = len(rgb)
    metres = round_length(side / 4 / pixels_per_metre)
    length = round(metres * pixels_per_metre)
    label = f"{metres:,g} m"
    font = ImageFont.load_default(side // 24)
    margin = side // 64
    middle = side - 2 * margin
    image = Image.fromarray(rgb)
    pen = ImageDraw.Draw(image)
    pen.rectangle((0, side - 4 * margin, 3 * margin + length + font.getlength(label), side), "white")
    pen.rectangle((margin, middle - margin // 3, margin + length - 1, middle + margin // 3), "black")
    pen.text((2 * margin + length, middle), label, "black", font, "lm")
    return np.asarray(image)


def round_length(most: float) -> float:
    """Return the largest of 1, 2 and 5 times a power of ten that is no more than `most`."""
    power = 10.0 ** math.floor(math.log10(most))
    return max(factor * power for factor in (1, 2, 5) if factor * power <= most * (1 + 1e-9))
