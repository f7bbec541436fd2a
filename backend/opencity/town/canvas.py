"""Drawing in metres, and the grain that makes flat colour look photographed."""

from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image, ImageDraw

from opencity.geometry import Box

Colour = Sequence[float]


class Canvas:
    """An image whose x runs right and whose y runs up from its bottom left corner."""

    def __init__(self, width: float, height: float, pixels_a_metre: float, colour: Colour) -> None:
        self._scale = pixels_a_metre
        size = round(width * pixels_a_metre), round(height * pixels_a_metre)
        self.image = Image.new("RGB", size, _ink(colour))
        self._draw = ImageDraw.Draw(self.image, "RGBA")

    def box(self, box: Box, colour: Colour) -> None:
        self._draw.rectangle(self._pixels([(box.west, box.north), (box.east, box.south)]), _ink(colour))

    def disc(self, x: float, y: float, radius: float, colour: Colour) -> None:
        self._draw.ellipse(self._pixels([(x - radius, y + radius), (x + radius, y - radius)]), _ink(colour))

    def polygon(self, points: Iterable[Sequence[float]], colour: Colour) -> None:
        self._draw.polygon(self._pixels(points), _ink(colour))

    def line(self, points: Iterable[Sequence[float]], width: float, colour: Colour) -> None:
        self._draw.line(self._pixels(points), _ink(colour), max(round(width * self._scale), 1))

    def _pixels(self, points: Iterable[Sequence[float]]) -> list[tuple[float, float]]:
        return [(x * self._scale, self.image.height - y * self._scale) for x, y in points]


def shade(colour: Colour, light: float) -> Colour:
    return [channel * light for channel in colour]


def pick(colours: Sequence[Colour], rng: np.random.Generator) -> Colour:
    """Return one of `colours`, a little lighter or darker."""
    return shade(colours[int(rng.integers(len(colours)))], rng.uniform(0.9, 1.1))


def weathered(image: Image.Image, rng: np.random.Generator, strength: float = 1) -> Image.Image:
    """Return `image` with mottling at several scales."""
    light = np.ones((image.height, image.width), np.float32)
    for pixels, amount in ((48, 0.03), (9, 0.025), (2, 0.035)):
        coarse = rng.standard_normal((image.height // pixels + 2, image.width // pixels + 2), np.float32)
        light += (
            strength
            * amount
            * np.asarray(Image.fromarray(coarse).resize(image.size, Image.Resampling.BILINEAR))
        )
    return Image.fromarray((np.asarray(image) * light[..., None]).clip(0, 255).astype(np.uint8))


def _ink(colour: Colour) -> tuple[int, ...]:
    return tuple(min(int(channel), 255) for channel in colour)
