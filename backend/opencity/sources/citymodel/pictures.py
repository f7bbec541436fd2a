"""The image files of a city model, and the place on the map of those that are georeferenced."""

from functools import cache

import numpy as np
from affine import Affine

from opencity.errors import OpenCityError
from opencity.geometry import apply_affine
from opencity.sources.citymodel.city import Style
from opencity.sources.citymodel.srs import Axes
from opencity.sources.files import References
from opencity.sources.textures import Texture, Wrap


class Pictures:
    """Styles with one image and wrap mode share a picture. A file is looked for only once it is shown."""

    def __init__(self, styles: list[Style], links: References, axes: Axes) -> None:
        self._styles = styles
        self._links = links
        self._axes = axes
        numbers: dict[tuple[str, Wrap], int] = {}
        found = [numbers.setdefault((it.image, it.wrap), len(numbers)) if it.image else -1 for it in styles]
        self.of_style = np.array([*found, -1])
        """It gives each style's picture or -1, also for the style -1."""
        self._named = list(numbers)
        self.texture = cache(self._texture)
        self._to_uv = cache(self._georeference)

    def placed_uv(self, style: int, points: np.ndarray) -> np.ndarray:
        """Return (n, 2) from the bottom left of a georeferenced texture, for `points` in work space."""
        return apply_affine(self._to_uv(style), points[:, :2] / self._axes.stretch[:2])

    def _texture(self, picture: int) -> Texture | None:
        image, wrap = self._named[picture]
        file = self._links.find_uri(image)
        return Texture(file, wrap=(wrap, wrap)) if file else None

    def _georeference(self, number: int) -> Affine:
        style = self._styles[number]
        texture = self.texture(self.of_style[number])
        if texture is None:
            return Affine.identity()
        if style.reference_point and style.orientation:
            east, north = style.reference_point[:: -1 if self._axes.is_swapped else 1]
            a, b, d, e = style.orientation
            place = Affine(a, b, east, d, e, north) @ Affine.translation(-0.5, -0.5)
        else:
            place = self._stated_beside(texture, style.image or "")
        if not 0 < abs(place.determinant) < np.inf:
            raise OpenCityError(
                texture.file,
                "is a georeferenced texture, and nothing says where it lies",
                "Put its world file beside it.",
            )
        width, height = texture.size()
        return Affine(1 / width, 0, 0, 0, -1 / height, 1) @ ~place

    def _stated_beside(self, texture: Texture, reference: str) -> Affine:
        """Return the place that a world file or a GeoTIFF's tags give, or else one with no size."""
        from opencity.sources.ortho.companions import companions
        from opencity.sources.ortho.placing import Sheets

        folder = reference[: max(reference.rfind("/"), reference.rfind("\\")) + 1]
        for file in companions([texture.file]):
            self._links.find_uri(folder + file.path.name)  # So a change in it is noticed.
        sheets = Sheets([texture.file], None, None).placed
        return sheets[0].transform if sheets else Affine.scale(0)
